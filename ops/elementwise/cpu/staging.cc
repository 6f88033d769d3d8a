#include "ops/elementwise/cpu/staging.h"

#include <algorithm>
#include <cstring>

namespace tarn::elementwise::cpu {

Feed::Feed(const Plan& plan, const Tiling& tiling, int operand)
    : operand_(operand),
      operand_size_(plan.operand_sizes[operand]),
      element_bytes_(static_cast<std::int64_t>(size_of(plan.dtypes[operand]))),
      is_native_(plan.dtypes[operand] == plan.compute),
      widen_(conversion(plan.dtypes[operand], plan.compute)),
      step_span_(plan.axes[tiling.axis].strides[operand]) {
  for (int axis = 0; axis < tiling.axis; ++axis) {
    if (plan.axes[axis].strides[operand] != 0) inner_span_ *= plan.axes[axis].size;
  }
  const std::int64_t span = inner_span_ + (tiling.steps - 1) * step_span_;
  repeats_ = span == 1;
  if (!repeats_ && span < tiling.steps * tiling.inner) find_offsets(plan, tiling);
}

void Feed::find_offsets(const Plan& plan, const Tiling& tiling) {
  const std::int64_t size = tiling.steps * tiling.inner;
  offsets_.resize(static_cast<std::size_t>(round_up<std::int64_t>(size, most_lanes)));
  std::int32_t* const offsets = offsets_.data();
  std::int64_t inner = 1;
  for (int axis = 0; axis <= tiling.axis; ++axis) {
    const std::int64_t end = axis == tiling.axis ? size : inner * plan.axes[axis].size;
    const auto stride = static_cast<std::int32_t>(plan.axes[axis].strides[operand_]);
    for (std::int64_t i = inner; i < end; ++i) offsets[i] = offsets[i - inner] + stride;
    inner = end;
  }
  std::fill(offsets_.begin() + size, offsets_.end(), offsets[size - 1]);
  if (plan.compute != DType::float32) return;

  const VectorRows& vectors = vector_rows();
  spread_ = vectors.spread;
  windows_.reserve(offsets_.size() / static_cast<std::size_t>(vectors.lanes));
  for (std::int64_t i = 0; i < size; i += vectors.lanes) {
    const auto [least, most] = std::minmax_element(offsets + i, offsets + i + vectors.lanes);
    windows_.push_back(*most - *least < vectors.lanes ? *least : -1);
  }
}

void Feed::prepare(const void* source, const Tile& tile, TileBuffer& buffer) const {
  const std::int64_t span = inner_span_ + (tile.steps() - 1) * step_span_;
  if (offsets_.empty()) return widen_(source, buffer.bytes, span);
  // A window may reach past the span, so it must not start near the tensor's end.
  TileBuffer copy;
  if (!is_native_ || tile.offset(operand_) + span + most_lanes > operand_size_) {
    widen_(source, copy.bytes, span);
    source = copy.bytes;
  }
  if (spread_ != nullptr) {
    return spread_(static_cast<const float*>(source), offsets_.data(), windows_.data(),
                   reinterpret_cast<float*>(buffer.bytes), tile.size());
  }
  constexpr std::int64_t wide = sizeof(double);
  const std::int32_t* const offsets = offsets_.data();
  for (std::int64_t i = 0, size = tile.size(); i < size; ++i) {
    std::memcpy(buffer.bytes + i * wide, static_cast<const std::byte*>(source) + offsets[i] * wide,
                wide);
  }
}

Drain::Drain(const Plan& plan)
    : is_direct_(plan.output == plan.compute && !plan.accumulates),
      narrow_(conversion(plan.compute, plan.output)) {
  if (!plan.accumulates) return;
  const DType sum = compute_type(plan.output);
  results_are_addable_ = sum == plan.compute && plan.output != DType::boolean;
  add_ = row_kernel(BinaryOp::add, sum);
  if (sum == plan.output) return;
  widen_output_ = conversion(plan.output, sum);
  narrow_sum_ = conversion(sum, plan.output);
}

void Drain::write(TileBuffer& results, void* output, std::int64_t count) const {
  if (add_ == nullptr) return narrow_(results.bytes, output, count);
  TileBuffer spare;
  const void* addend = results.bytes;
  if (!results_are_addable_) narrow_(results.bytes, spare.bytes, count);
  if (widen_output_ == nullptr) {
    if (!results_are_addable_) addend = spare.bytes;
    return add_({{{{output}, {addend}}}, output, count});
  }
  if (!results_are_addable_) widen_output_(spare.bytes, results.bytes, count);
  widen_output_(output, spare.bytes, count);
  add_({{{{spare.bytes}, {addend}}}, spare.bytes, count});
  narrow_sum_(spare.bytes, output, count);
}

}  // namespace tarn::elementwise::cpu
