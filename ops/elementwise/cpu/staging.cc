#include "ops/elementwise/cpu/staging.h"

namespace tarn::elementwise::cpu {

Feed::Feed(const Plan& plan, const Tiling& tiling, int operand, bool indexed)
    : operand_(operand),
      operand_size_(plan.operand_sizes[operand]),
      element_bytes_(static_cast<std::int64_t>(size_of(plan.dtypes[operand]))),
      is_native_(plan.dtypes[operand] == plan.compute),
      widen_(conversion(plan.dtypes[operand], plan.compute)),
      step_span_(plan.axes[tiling.axis].strides[operand]) {
  for (int axis = 0; axis < tiling.axis; ++axis) {
    if (plan.axes[axis].strides[operand] != 0) inner_span_ *= plan.axes[axis].size;
  }
  const std::int64_t size = tiling.steps * tiling.inner;
  repeats_ = span(tiling.steps) == 1;
  if (span(tiling.steps) < size && (indexed || !repeats_)) {
    const bool has_chunks = tiling.steps < plan.axes[tiling.axis].size;
    const int next_axis = has_chunks ? tiling.axis : min_of(tiling.axis + 1, plan.rank - 1);
    pattern_.emplace(plan, tiling, operand, indexed,
                     /*changes=*/plan.axes[next_axis].strides[operand] != 0);
  } else if (indexed) {
    const int lanes = vector_rows().lanes;
    for (std::int32_t start = 0; start < size; start += lanes) in_order_.push_back(start);
  }
}

void Feed::prepare(const void* source, const Tile& tile, Cache& cache) const {
  cache.offset = tile.offset(operand_);
  cache.size = tile.size();
  if (!pattern_ || !pattern_->needs_spreading()) {
    return widen_(source, cache.buffer.bytes, span(tile.steps()));
  }
  TileBuffer copy;
  if (!is_readable(tile)) {
    widen_(source, copy.bytes, span(tile.steps()));
    source = copy.bytes;
  }
  pattern_->spread(source, cache.buffer.bytes, tile.size());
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
