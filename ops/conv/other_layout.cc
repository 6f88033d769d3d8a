#include "ops/conv/other_layout.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/steps.h"
#include "tarn/core/axis_order.h"
#include "tarn/core/backend.h"
#include "tarn/ops/rearrange.h"

namespace tarn::conv_plan {
namespace {

constexpr std::size_t most_inputs = 3;

/// A copy of an input or of the output, and the kernel that fills or empties it.
struct Copy {
  Kernel move;
  std::size_t offset = 0;

  void run(const void* from, void* to, KernelCall call) const {
    call.inputs = {&from, 1};
    call.outputs = {&to, 1};
    move.run(call);
  }
};

}  // namespace

Kernel prepare_in_other_layout(Pass pass, const KernelSpec& spec, const PrepareFunction& prepare) {
  const AxisOrder last = AxisOrder::channels_last(spec.inputs[0].shape.size());
  const bool is_last = make_plan(pass, spec).channels_last;
  const AxisOrder there = is_last ? last.inverse() : last;
  auto options = spec.options<ConvOptions>();
  options.layout = is_last ? Layout() : last.layout();

  std::size_t copy_bytes = 0;
  const auto copy_of = [&](const TensorType& from, const AxisOrder& order, Request request) {
    const Copy copy{
        prepare_step("Transpose", TransposeOptions{order.axes()}, {&from, 1}, request, spec),
        copy_bytes};
    copy_bytes += round_up(from.bytes(), Backend::alignment);
    return copy;
  };
  std::vector inputs(spec.inputs.begin(), spec.inputs.end());
  std::array<Copy, most_inputs + 1> copies;
  for (std::size_t i = 0; i < (pass == Pass::forward ? 1 : 2); ++i) {
    const bool is_read = i == 0 || pass == Pass::weight_gradient;
    if (is_read) copies[i] = copy_of(inputs[i], there, Request::write);
    inputs[i] = {there.arrange(inputs[i].shape), inputs[i].dtype};
  }
  TensorType output = spec.outputs[0];
  Request request = spec.requests[0];
  if (pass != Pass::weight_gradient) {
    output = {there.arrange(output.shape), output.dtype};
    copies.back() = copy_of(output, there.inverse(), std::exchange(request, Request::write));
  }

  Kernel kernel = prepare({options, inputs, std::span(&output, 1), std::span(&request, 1),
                           spec.values, spec.device, spec.threads, spec.allow_tf32});
  for (const Copy& copy : copies) {
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, copy.move.scratch_bytes);
  }
  kernel.scratch_bytes += copy_bytes;
  kernel.name += ", transposed copies";
  kernel.run = [=, convolve = std::move(kernel.run)](const KernelCall& call) {
    KernelCall step = call;
    step.scratch += copy_bytes;
    std::array<const void*, most_inputs> operands{};
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      operands[i] = call.inputs[i];
      if (!copies[i].move.run) continue;
      operands[i] = call.scratch + copies[i].offset;
      copies[i].run(call.inputs[i], call.scratch + copies[i].offset, step);
    }
    const Copy& result = copies.back();
    void* const target = result.move.run ? call.scratch + result.offset : call.outputs[0];
    step.inputs = std::span(operands).first(call.inputs.size());
    step.outputs = {&target, 1};
    convolve(step);
    if (result.move.run) result.run(target, call.outputs[0], step);
  };
  return kernel;
}

}  // namespace tarn::conv_plan
