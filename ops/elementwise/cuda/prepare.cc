#include "core/cuda/pack.h"
#include "ops/cuda/families.h"
#include "ops/elementwise/cuda/work.h"

namespace tarn::elementwise::gpu {
namespace {

Operand describe(const Plan& plan, const Tiling& tiling, int k) {
  Operand operand{};
  operand.dtype = plan.dtypes[k];
  operand.unit = static_cast<Index>(plan.axes[0].strides[k]);
  const auto lanes = static_cast<std::int64_t>(tarn::gpu::pack_bytes / size_of(plan.output));
  bool packs_cross_terms = false;
  std::int64_t inner = 1;
  for (int axis = 1; axis <= tiling.axis; ++axis) {
    const Axis& below = plan.axes[axis - 1];
    inner *= below.size;
    const std::int64_t factor = plan.axes[axis].strides[k] - below.size * below.strides[k];
    if (factor == 0) continue;
    operand.terms[operand.term_count++] = {tarn::gpu::Divider<Index>(inner),
                                           static_cast<Index>(factor)};
    packs_cross_terms = packs_cross_terms || inner % lanes != 0;
  }
  operand.access = operand.unit == 1 ? Access::contiguous : Access::repeated;
  if (packs_cross_terms) operand.access = Access::scattered;
  return operand;
}

template <class Byte, class Pointer>
Byte* advanced(Pointer* tensor, std::int64_t elements, DType dtype) {
  return static_cast<Byte*>(tensor) + elements * static_cast<std::int64_t>(size_of(dtype));
}

Kernel prepare(const Plan& plan) {
  const Tiling tiling(plan, most_launch_elements);
  Work unplaced{{}, plan.operand_count, plan.constant, nullptr, plan.output, plan.accumulates, 0};
  for (int k = 0; k < plan.operand_count; ++k) unplaced.operands[k] = describe(plan, tiling, k);
  const bool packed = can_pack(plan);

  const auto run = [=](const KernelCall& call) {
    for (Tile tile(plan, tiling, 0); tile.start() < plan.size; tile.next()) {
      Work work = unplaced;
      for (int k = 0; k < plan.operand_count; ++k) {
        Operand& operand = work.operands[k];
        operand.data = advanced<const std::byte>(call.inputs[k], tile.offset(k), operand.dtype);
        if (operand.access == Access::contiguous && !tarn::gpu::is_aligned(operand.data)) {
          operand.access = Access::scattered;
        }
      }
      work.output = advanced<std::byte>(call.outputs[0], tile.start(), plan.output);
      work.count = static_cast<Index>(tile.size());
      if (packed) {
        launch_packed(plan.formula, work, call.stream);
      } else {
        launch_mixed(plan.formula, plan.compute, work, call.stream);
      }
    }
    for (const Tail& tail : plan.tails) launch_clear(tail, call.outputs[0], call.stream);
  };
  return {.run = run, .name = packed ? "packed" : "mixed"};
}

}  // namespace
}  // namespace tarn::elementwise::gpu

namespace tarn::gpu {

void register_elementwise(Registry& registry) {
  for (const Op* op : registry.all()) {
    const auto* const plan = op->find<elementwise::FPlan>();
    if (plan == nullptr) continue;
    registry.at(op->name()).set<FCompute<Gpu>>([plan](const KernelSpec& spec) {
      return elementwise::gpu::prepare((*plan)(spec));
    });
  }
}

}  // namespace tarn::gpu
