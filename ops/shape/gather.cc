// Gather takes (x, indices), and GatherBackward (dy, indices, x).

#include "ops/shape/cpu/gather.h"
#include "core/fail.h"
#include "ops/add_request.h"
#include "ops/backward_inference.h"
#include "ops/shape/gather_plan.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

constexpr int indices_input = 1;
constexpr int gathered_input = 2;

Shape gathered_shape(const InferContext& context, const Shape& x) {
  const auto& [indices, dtype] = context.inputs[indices_input];
  if (dtype != DType::int64 && dtype != DType::int32) {
    fail("indices must be int64 or int32, but are {}", dtype);
  }
  if (!x.has_rank()) return x;
  const int axis = resolve_axis(context.options<AxisOptions>().axis, x);
  if (!indices.has_rank()) return indices;
  std::vector<Dim> dims = x.dims();
  dims.insert(dims.erase(dims.begin() + axis), indices.dims().begin(), indices.dims().end());
  return Shape(std::move(dims), indices.rank() == 1 ? x.layout() : Layout());
}

/// x stays as it lies, and in y the axes of the indices lie where the gathered axis does.
std::vector<Arranged> gather_in_layout(const LayoutContext& context) {
  const bool is_backward = std::ssize(context.node().inputs) > gathered_input;
  const auto& [x, x_order] = context.present(is_backward ? gathered_input : 0);
  if (x_order.is_plain()) return {};
  const int position = x_order.position_of(context.options<AxisOptions>().axis);
  const int gathered = x_order[position];
  const Symbol indices = context.input(indices_input);
  const int added = indices.shape().rank();
  Dims axes;
  for (const std::int64_t axis : x_order.axes()) {
    if (axis != gathered) axes.push_back(axis < gathered ? axis : axis + added - 1);
    for (int i = 0; axis == gathered && i < added; ++i) axes.push_back(axis + i);
  }
  const AxisOrder y_order(axes);
  if (!is_backward) return {{gather(x, indices, position), y_order}};
  return {{call_op("GatherBackward", AxisOptions{position}, context.input(0, y_order), indices, x),
           x_order}};
}

std::vector<Symbol> gather_gradient(const GradientContext& context) {
  return {call_op("GatherBackward", context.options<AxisOptions>(), context.dy(),
                  context.input(indices_input), context.input(0))};
}

Op& add_gather_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .options<AxisOptions>({{"axis", &AxisOptions::axis}})
      .set<FWidens>({})
      .set<FCorrectLayout>(gather_in_layout);
}

}  // namespace

GatherPlan::GatherPlan(const KernelSpec& spec)
    : count(spec.inputs[indices_input].size()),
      dtype(spec.inputs[0].dtype),
      has_wide_indices(spec.inputs[indices_input].dtype == DType::int64),
      adds(spec.requests[0] == Request::add) {
  const Dims& x = spec.inputs[std::ssize(spec.inputs) > gathered_input ? gathered_input : 0].shape;
  const int axis = resolve_axis(spec.options<AxisOptions>().axis, x);
  outer = x.slice(0, axis).product();
  rows = x[axis];
  inner = x.slice(axis + 1, x.size()).product();
}

std::function<std::string(std::int64_t)> GatherPlan::explain_bad_index() const {
  return [size = rows](std::int64_t bad) {
    return fmt::format("index {} is out of range for an axis of size {}", bad, size);
  };
}

void register_gather(Registry& registry) {
  add_gather_op(registry, "Gather", "The positions along an axis that the second input lists")
      .inputs(2)
      .set<FInferShape>([](const InferContext& context) {
        return std::vector{gathered_shape(context, context.shape(0))};
      })
      .set<FGradient>(gather_gradient)
      .set<FCompute<Cpu>>(adding_through_scratch(cpu::prepare_gather));

  Op& backward =
      add_gather_op(registry, "GatherBackward", "The gradient of Gather, from (dy, indices, x)")
          .inputs(3)
          .dtypes(floating_dtypes)
          .set<FCompute<Cpu>>(cpu::prepare_gather_backward);
  infer_as_gradient_of(backward, gathered_input, [](const InferContext& context) {
    return ValueType{gathered_shape(context, context.shape(gathered_input)),
                     context.dtype(gathered_input)};
  });
}

}  // namespace tarn::shapes
