#include "ops/matmul/cpu/widening.h"

#include <array>

#include "core/parallel.h"
#include "ops/elementwise/cpu/rows.h"
#include "ops/matmul/cpu/scratch.h"

namespace tarn::cpu {
namespace {

using elementwise::cpu::Conversion;

constexpr std::size_t most_inputs = 3;

/// A tensor of halves, and its float32 copy.
struct Copy {
  ScratchPart wide{};
  std::int64_t size = 0;
};

template <class From, class To>
void convert(Conversion conversion, const From* from, To* to, std::int64_t count, int threads) {
  parallel_for(count, threads_for(4 * count, threads),
               [&](std::int64_t begin, std::int64_t end, int) {
                 conversion(from + begin, to + begin, end - begin);
               });
}

}  // namespace

Kernel prepare_widened(const KernelSpec& spec, const PrepareFunction& prepare_float32,
                       int shape_only_input) {
  const DType half = spec.outputs[0].dtype;
  if (half == DType::float32) return prepare_float32(spec);

  ScratchPlan scratch;
  std::vector<TensorType> types(spec.inputs.begin(), spec.inputs.end());
  types.push_back(spec.outputs[0]);
  std::vector<Copy> copies;
  for (TensorType& type : types) {
    type.dtype = DType::float32;
    const std::int64_t size = std::ssize(copies) == shape_only_input ? 0 : type.size();
    copies.push_back({scratch.add({size}), size});
  }
  KernelSpec wide_spec = spec;
  wide_spec.inputs = std::span(types).first(spec.inputs.size());
  wide_spec.outputs = std::span(types).last(1);
  Kernel kernel = prepare_float32(wide_spec);

  kernel.scratch_bytes += scratch.bytes();
  kernel.run = [copies, scratch, run = std::move(kernel.run), threads = spec.threads,
                adds = spec.requests[0] == Request::add,
                widen = elementwise::cpu::conversion(half, DType::float32),
                narrow =
                    elementwise::cpu::conversion(DType::float32, half)](const KernelCall& call) {
    std::array<const void*, most_inputs> inputs{};
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      float* const wide = copies[i].wide.in(call.scratch);
      convert(widen, call.input<std::uint16_t>(i), wide, copies[i].size, threads);
      inputs.at(i) = wide;
    }
    auto* const result = call.output<std::uint16_t>(0);
    float* const sums = copies.back().wide.in(call.scratch);
    if (adds) convert(widen, result, sums, copies.back().size, threads);
    run({std::span(inputs).first(call.inputs.size()), std::array<void*, 1>{sums},
         call.scratch + scratch.bytes()});
    convert(narrow, sums, result, copies.back().size, threads);
  };
  return kernel;
}

}  // namespace tarn::cpu
