#include "tarn/core/axis_order.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace tarn {

AxisOrder::AxisOrder(const Dims& axes) : axes_(axes) {
  if (!std::ranges::is_permutation(axes, plain(axes.size()).axes_)) {
    fail("{} is not an order of {} axes", axes, axes.size());
  }
}

AxisOrder AxisOrder::plain(int rank) {
  AxisOrder order;
  order.axes_ = Dims::filled(rank, 0);
  std::iota(order.axes_.begin(), order.axes_.end(), 0);
  return order;
}

AxisOrder AxisOrder::channels_last(int rank) {
  AxisOrder order = plain(rank);
  Dims& axes = order.axes_;
  if (rank > 2) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return order;
}

int AxisOrder::position_of(std::int64_t axis) const {
  const auto* const found = std::ranges::find(axes_, axis < 0 ? axis + rank() : axis);
  if (found == axes_.end()) fail("axis {} is out of range for {} axes", axis, rank());
  return static_cast<int>(found - axes_.begin());
}

bool AxisOrder::is_plain() const { return std::ranges::is_sorted(axes_); }

Dims AxisOrder::arrange(const Dims& per_axis) const {
  Dims arranged = axes_;
  for (std::int64_t& entry : arranged) entry = per_axis[static_cast<int>(entry)];
  return arranged;
}

AxisOrder AxisOrder::inverse() const {
  AxisOrder result = *this;
  for (int position = 0; position < rank(); ++position) result.axes_[(*this)[position]] = position;
  return result;
}

bool AxisOrder::lies_as(const AxisOrder& other, const Dims& shape) const {
  const auto without_ones = [&](const Dims& axes) {
    Dims kept;
    for (const std::int64_t axis : axes) {
      if (shape[static_cast<int>(axis)] != 1) kept.push_back(axis);
    }
    return kept;
  };
  return without_ones(axes_) == without_ones(other.axes_);
}

Layout AxisOrder::layout() const {
  if (rank() < 3 || rank() > 5) return {};
  if (is_plain()) return Layout::channels_first(rank() - 2);
  return *this == channels_last(rank()) ? Layout::channels_last(rank() - 2) : Layout();
}

}  // namespace tarn
