#include "ops/pooling/cpu/axis_map.h"

#include <algorithm>

namespace tarn::pooling::cpu {

AxisMap::AxisMap(const Axis& axis, Direction direction, bool by_tap)
    : axis_(axis),
      direction_(direction),
      by_tap_(by_tap),
      source_step_(pooling::source_step(direction, axis)),
      tap_step_(is_forward() ? 1 : -taps_apart(axis)) {}

std::int64_t AxisMap::overlap() const {
  if (axis_.adaptive) return ceil_div(axis_.out, std::max<std::int64_t>(axis_.in, 1)) + 1;
  return std::min(ceil_div(axis_.kernel, taps_apart(axis_)), axis_.out);
}

std::int64_t AxisMap::span() const {
  return axis_.stride <= most_phases ? round_up(axis_.extent(), axis_.stride) : axis_.extent();
}

Cells AxisMap::targets_with_sources() const {
  if (axis_.adaptive) return {0, target_size()};
  if (!is_forward()) return {0, axis_.kept()};
  return {std::max<std::int64_t>(ceil_div(axis_.pad_begin - span() + 1, axis_.stride), 0),
          ceil_div(axis_.pad_begin + axis_.kept(), axis_.stride)};
}

Segment AxisMap::segment(const Cells& target) const {
  if (!is_forward()) {
    const std::int64_t last = std::min(target.end, axis_.kept()) - 1;
    if (last < target.begin) return {target, {0, 0}};
    const std::int64_t end = axis_.outputs_over(last).end;
    return {target, {std::min(axis_.outputs_over(target.begin).begin, end), end}};
  }
  const std::int64_t begin = axis_.origin(target.begin);
  const std::int64_t last = target.end - 1;

  const std::int64_t end =
      axis_.adaptive ? axis_.origin(last) + axis_.window(last).taps() : axis_.origin(last) + span();
  const auto inside = [&](std::int64_t cell) {
    return std::clamp<std::int64_t>(cell, 0, axis_.kept());
  };
  return {target, {inside(begin), inside(end)}};
}

bool AxisMap::is_interior(const Cells& target) const {
  if (axis_.adaptive) return false;
  if (is_spread()) return true;
  Cells outputs = target;
  if (!is_forward()) {
    outputs = {ceil_div(target.begin + axis_.pad_begin - axis_.extent() + 1, axis_.stride),
               (target.end - 1 + axis_.pad_begin) / axis_.stride + 1};
    if (outputs.begin < 0 || outputs.end > axis_.out || target.end > axis_.kept()) return false;
  }
  return axis_.origin(outputs.begin) >= 0 && axis_.origin(outputs.end - 1) + span() <= axis_.kept();
}

Reach AxisMap::reach(const Segment& segment, std::int64_t index) const {
  const std::int64_t cell = segment.target.begin + index;
  if (is_forward()) {
    const auto window = axis_.window(cell);
    if (window.taps() == 0) return {};
    return {window.origin + window.first_tap * axis_.dilation - segment.source.begin, window.taps(),
            window.first_tap};
  }
  const Cells outputs = axis_.outputs_over(cell);
  for (std::int64_t first = outputs.begin;
       first < std::min(outputs.end, outputs.begin + source_step_); ++first) {
    const std::int64_t distance = cell - axis_.origin(first);
    if (distance % axis_.dilation != 0) continue;
    return {first - segment.source.begin, ceil_div(outputs.end - first, source_step_),
            distance / axis_.dilation};
  }
  return {};
}

std::vector<Run> AxisMap::runs(const Segment& segment) const {
  const std::int64_t size = segment.target.size();
  if (axis_.is_identity()) return {{0, 1, size, {0, 1, 0}, 1}};
  const std::int64_t step = period();
  std::vector<Run> runs;
  for (std::int64_t phase = 0; phase < std::min(step, size); ++phase) {
    for (std::int64_t index = phase; index < size; index += step) {
      const Reach next = reach(segment, index);
      if (index > phase) {
        Run& run = runs.back();
        const std::int64_t distance = next.first - run.reach.first;
        if (next.count == run.reach.count && (!by_tap_ || next.first_tap == run.reach.first_tap) &&
            (run.length == 1 || distance == run.length * run.advance)) {
          if (run.length++ == 1) run.advance = distance;
          continue;
        }
      }
      runs.push_back({index, step, 1, next, 0});
    }
  }
  return runs;
}

}  // namespace tarn::pooling::cpu
