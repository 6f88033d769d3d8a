// ConvTranspose and its two backward operators. Each is a pass of the adjoint convolution, whose
// pads may depend on sizes, so they turn into Conv's operators only at bind.

#include <algorithm>

#include "ops/backward_inference.h"
#include "ops/conv/gradients.h"
#include "ops/conv/transpose_plan.h"
#include "ops/families.h"
#include "ops/pooling/plan.h"
#include "ops/steps.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/shape.h"

namespace tarn {
namespace conv_plan {
namespace {

/// Stands for the operator's own result in a list of its inputs.
constexpr std::size_t result = 3;

/// The operator that computes a pass, and where its inputs come from.
struct Equivalent {
  const char* op;
  std::vector<std::size_t> inputs;
};

Equivalent equivalent_of(Pass pass) {
  if (pass == Pass::forward) return {ordinary.input_gradient, {0, result, 1}};
  if (pass == Pass::input_gradient) return {ordinary.forward, {0, 2}};
  return {ordinary.weight_gradient, {1, 0, 2}};
}

std::size_t x_input(Pass pass) { return pass == Pass::forward ? 0 : 1; }

/// In which the bias broadcasts over `y`.
Dims bias_shape(const ConvTransposeOptions& options, const Shape& y) {
  const int channels = pooling::layout_of(options.layout, y).axis_of('C');
  Dims shape = Dims::filled(y.rank() - channels, 1);
  shape[0] = y[channels].size();
  return shape;
}

std::vector<Symbol> as_convolution(Pass pass, const RewriteContext& context) {
  const auto& options = context.options<ConvTransposeOptions>();
  const Shape& shape = context.result.shape();
  const Equivalent equivalent = equivalent_of(pass);
  std::vector<Symbol> inputs;
  for (const std::size_t index : equivalent.inputs) {
    // Only the shape of the result is read, so this broadcast never runs.
    inputs.push_back(
        index != result
            ? context.input(index)
            : broadcast_to(Symbol(Tensor::zeros({}, context.result.dtype())), shape.sizes()));
  }
  const ConvOptions adjoint = adjoint_options(options, context.input(x_input(pass)).shape(),
                                              context.input(x_input(pass) + 1).shape());
  const Symbol y = make_node(default_registry().at(equivalent.op), adjoint, inputs);
  if (pass != Pass::forward || context.node().inputs.size() < 3) return {y};
  return {y + reshape(context.input(2), bias_shape(options, shape))};
}

Kernel then_adding_bias(Kernel kernel, const KernelSpec& spec) {
  const TensorType& y = spec.outputs[0];
  const Dims bias = bias_shape(spec.options<ConvTransposeOptions>(), {y.shape, y.layout});
  const Kernel sum =
      prepare_step("Add", {}, std::array{y, TensorType{bias, y.dtype}}, Request::write, spec);
  kernel.scratch_bytes = std::max(kernel.scratch_bytes, sum.scratch_bytes);
  kernel.run = [convolve = std::move(kernel.run), add = sum.run](KernelCall call) {
    convolve(call);
    const std::array<const void*, 2> operands{call.outputs[0], call.inputs[2]};
    call.inputs = operands;
    add(call);
  };
  return kernel;
}

/// For any device.
Kernel prepare(Pass pass, const KernelSpec& spec) {
  const Equivalent equivalent = equivalent_of(pass);
  std::vector<TensorType> types;
  for (const std::size_t index : equivalent.inputs) {
    types.push_back(index == result ? spec.outputs[0] : spec.inputs[index]);
  }
  const auto shape = [&](std::size_t index) { return ValueType::of(spec.inputs[index]).shape; };
  const ConvOptions adjoint = adjoint_options(spec.options<ConvTransposeOptions>(),
                                              shape(x_input(pass)), shape(x_input(pass) + 1));
  Kernel kernel = prepare_step(equivalent.op, adjoint, types, spec.requests[0], spec);
  kernel.run = [run = std::move(kernel.run), from = equivalent.inputs](KernelCall call) {
    std::array<const void*, 3> operands{};
    for (std::size_t i = 0; i < from.size(); ++i) {
      if (from[i] != result) operands[i] = call.inputs[from[i]];
    }
    call.inputs = std::span(operands).first(from.size());
    run(call);
  };
  const bool has_bias = pass == Pass::forward && spec.inputs.size() > 2;
  return has_bias ? then_adding_bias(kernel, spec) : kernel;
}

Op& add_transposed_op(Registry& registry, Pass pass, const char* name, const char* summary) {
  using Options = ConvTransposeOptions;
  const auto compute = [pass](const KernelSpec& spec) { return prepare(pass, spec); };
  return registry.add(name, summary)
      .inputs(pass == Pass::forward ? 2 : 3, 3)
      .dtypes(floating_dtypes)
      .options<Options>({{"kernel", &Options::kernel},
                         {"stride", &Options::stride},
                         {"dilation", &Options::dilation},
                         {"pad", &Options::pad},
                         {"pad_begin", &Options::pad_begin},
                         {"pad_end", &Options::pad_end},
                         {"output_padding", &Options::output_padding},
                         {"output_size", &Options::output_size},
                         {"convention", &Options::convention},
                         {"groups", &Options::groups},
                         {"layout", &Options::layout}})
      .set<FGradient>([pass](const GradientContext& context) {
        return gradient_of(transposed, pass, context.options<Options>().layout, context);
      })
      .set<FSimplify>(
          [pass](const RewriteContext& context) { return as_convolution(pass, context); })
      .set<FCompute<Cpu>>(compute)
      .set<FCompute<Gpu>>(compute);
}

std::vector<Shape> infer_transposed(const InferContext& context) {
  return {transposed_output_type(context.options<ConvTransposeOptions>(), context.inputs).shape};
}

ValueType transposed_forward_output(const InferContext& context) {
  return transposed_output_type(context.options<ConvTransposeOptions>(), context.inputs.subspan(1));
}

}  // namespace
}  // namespace conv_plan

void register_conv_transpose(Registry& registry) {
  using namespace conv_plan;
  add_transposed_op(registry, Pass::forward, transposed.forward,
                    "Transposed convolution over 1 to 3 spatial axes, of (x, weights[, bias])")
      .set<FWidens>({.leads = true})
      .set<FInferShape>(infer_transposed);
  infer_as_gradient_of(
      add_transposed_op(registry, Pass::input_gradient, transposed.input_gradient,
                        "The gradient of ConvTranspose's input, from (dy, x, weights)"),
      1, transposed_forward_output);
  infer_as_gradient_of(
      add_transposed_op(registry, Pass::weight_gradient, transposed.weight_gradient,
                        "The gradient of ConvTranspose's weights, from (dy, x, weights)"),
      2, transposed_forward_output);
}

}  // namespace tarn
