#include "ops/shape/view_layout.h"

#include <algorithm>

#include "tarn/ops/shape.h"

namespace tarn::shapes {
namespace {

/// Axes of the input and of the result that hold the same elements. None has size 1.
struct Group {
  Dims from;
  Dims to;
};
using Groups = std::vector<Group>;

/// The smallest such groups, in the plain order.
Groups match_axes(const Dims& from, const Dims& to) {
  Groups groups;
  std::int64_t from_count = 1;
  std::int64_t to_count = 1;
  int next_from = 0;
  int next_to = 0;
  const auto take = [](const Dims& shape, int& next, std::int64_t& count, Dims& axes) {
    count *= shape[next];
    if (shape[next] > 1) axes.push_back(next);
    ++next;
  };
  for (const std::int64_t all = from.product(); from_count < all;) {
    Group& group = groups.emplace_back();
    while (group.from.empty() || from_count != to_count) {
      if (from_count <= to_count) {
        take(from, next_from, from_count, group.from);
      } else {
        take(to, next_to, to_count, group.to);
      }
    }
  }
  return groups;
}

/// One side's axes, group after group, behind those of size 1.
AxisOrder order_of(const Groups& groups, Dims Group::* side, const Dims& shape) {
  Dims axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) axes.push_back(axis);
  }
  for (const Group& group : groups) {
    for (const std::int64_t axis : group.*side) axes.push_back(axis);
  }
  return AxisOrder(axes);
}

/// Puts each group where its largest axis lies.
void sort_as_in_memory(Groups& groups, const Dims& shape, const AxisOrder& order) {
  std::ranges::sort(groups, {}, [&](const Group& group) {
    const std::int64_t largest = std::ranges::max(group.from, {}, [&](std::int64_t axis) {
      return std::pair(shape[static_cast<int>(axis)], order.position_of(axis));
    });
    return order.position_of(largest);
  });
}

}  // namespace

std::vector<Arranged> view_in_layout(const LayoutContext& context) {
  const AxisOrder present = context.present(0).order;
  const Dims from = context.shape(0);
  const Dims to = context.result.shape().sizes();
  if (present.is_plain() || from.product() == 0) return {};
  Groups groups = match_axes(from, to);
  sort_as_in_memory(groups, from, present);
  const AxisOrder read = order_of(groups, &Group::from, from);
  AxisOrder written = order_of(groups, &Group::to, to);
  if (written.lies_as(AxisOrder::plain(to.size()), to)) return {};

  const bool is_free = read.lies_as(present, from);
  if (const AxisOrder last = AxisOrder::channels_last(to.size()); written.lies_as(last, to)) {
    written = last;
  } else if (!is_free) {
    // The elements have to move, and no reader would ask for this order.
    return {};
  }
  return {{reshape(context.input(0, is_free ? present : read), written.arrange(to)), written}};
}

}  // namespace tarn::shapes
