// The Softmax and LogSoftmax operators.

#include "tarn/ops/softmax.h"

#include "ops/families.h"
#include "ops/softmax/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace softmaxes {

Plan make_plan(Form form, const KernelSpec& spec) {
  const Dims& shape = spec.inputs[0].shape;
  const int axis = resolve_axis(spec.options<SoftmaxOptions>().axis, shape);
  return {.form = form,
          .outer = shape.slice(0, axis).product(),
          .count = shape[axis],
          .inner = shape.slice(axis + 1, shape.size()).product(),
          .dtype = spec.inputs[0].dtype,
          .request = spec.requests[0]};
}

namespace {

std::vector<Shape> infer_shape(const InferContext& context) {
  const Shape& shape = context.shape(0);
  if (shape.has_rank()) resolve_axis(context.options<SoftmaxOptions>().axis, shape);
  return {shape};
}

std::vector<Arranged> in_layout(const LayoutContext& context) {
  const AxisOrder& order = context.present(0).order;
  return context.throughout(
      order, SoftmaxOptions{order.position_of(context.options<SoftmaxOptions>().axis)});
}

Symbol gradient(Form form, const GradientContext& context) {
  const ReduceOptions along{.axes = {context.options<SoftmaxOptions>().axis}, .keepdims = true};
  const Symbol y = context.output();
  const Symbol& dy = context.dy();
  return form == Form::logarithms ? dy - exp(y) * sum(dy, along) : y * (dy - sum(dy * y, along));
}

void add_op(Registry& registry, Form form, const char* name, const char* summary) {
  registry.add(name, summary)
      .dtypes(floating_dtypes)
      .options<SoftmaxOptions>({{"axis", &SoftmaxOptions::axis}})
      .set<FInferShape>(infer_shape)
      .set<FWidens>({})
      .set<FCorrectLayout>(in_layout)
      .set<FGradient>(
          [=](const GradientContext& context) { return std::vector{gradient(form, context)}; })
      .set<FCompute<Cpu>>([=](const KernelSpec& spec) {
        return cpu::prepare(make_plan(form, spec), spec.threads);
      });
}

}  // namespace
}  // namespace softmaxes

void register_softmax(Registry& registry) {
  using namespace softmaxes;
  add_op(registry, Form::probabilities, "Softmax", "exp(x) / sum(exp(x)) along an axis");
  add_op(registry, Form::logarithms, "LogSoftmax", "x - log(sum(exp(x))) along an axis");
}

}  // namespace tarn
