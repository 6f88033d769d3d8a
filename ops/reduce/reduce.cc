// The operators that reduce a list of axes.

#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "ops/families.h"
#include "ops/reduce/axes.h"
#include "ops/reduce/engine.h"
#include "ops/reduce/operators.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/rewrite.h"

namespace tarn {

std::span<const std::string_view> enum_names(Reduction) {
  static constexpr std::string_view names[] = {"sum",       "mean",    "prod",  "max", "min",
                                               "nansum",    "nanprod", "l1",    "l2",  "sum_square",
                                               "logsumexp", "argmax",  "argmin"};
  return names;
}

namespace reduce {
namespace {

struct Row {
  Reduction reduction;
  const char* name;
  const char* summary;
};

constexpr Row rows[] = {
    {Reduction::sum, "ReduceSum", "The sum over some axes"},
    {Reduction::mean, "ReduceMean", "The mean over some axes"},
    {Reduction::prod, "ReduceProd", "The product over some axes"},
    {Reduction::max, "ReduceMax", "The largest element over some axes"},
    {Reduction::min, "ReduceMin", "The smallest element over some axes"},
    {Reduction::nansum, "ReduceNanSum", "The sum over some axes, with NaN as 0"},
    {Reduction::nanprod, "ReduceNanProd", "The product over some axes, with NaN as 1"},
    {Reduction::l1, "ReduceL1", "The sum of magnitudes over some axes"},
    {Reduction::l2, "ReduceL2", "The Euclidean norm over some axes"},
    {Reduction::sum_square, "ReduceSumSquare", "The sum of squares over some axes"},
    {Reduction::logsumexp, "ReduceLogSumExp", "log(sum(exp(x))) over some axes"},
    {Reduction::argmax, "ArgMax", "The position of the largest element over some axes"},
    {Reduction::argmin, "ArgMin", "The position of the smallest element over some axes"},
};

/// A tail must stay out of the results, and stay zero.
void check_blocked(Reduction reduction, const ReduceOptions& options, const Shape& input) {
  const AxisSet reduced = reduced_axes(options, input);
  bool is_safe =
      options.keepdims && reduction != Reduction::logsumexp && !finds_position(reduction);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool has_tail = input.layout().block_of(input.layout()[axis].letter) > 1;
    if (reduced[axis] && (has_tail || input[axis].size() == 0)) is_safe = false;
  }
  if (!is_safe) {
    fail(
        "this reduction of {} would not keep its blocks apart from their tails; convert it with "
        "to_layout",
        input);
  }
}

/// The largest integer up to which a type holds them all.
std::int64_t last_exact_integer(DType dtype) {
  if (is_half(dtype)) return dtype == DType::float16 ? 2048 : 256;
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) {
    const int digits = std::min(std::numeric_limits<T>::digits, 62);
    return (std::int64_t{1} << digits) - (std::is_integral_v<T> ? 1 : 0);
  });
}

void check_positions(const ReduceOptions& options, const Shape& input) {
  const AxisSet reduced = reduced_axes(options, input);
  Dims known_sizes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || !input[axis].is_known()) continue;
    if (input[axis].size() == 0)
      fail("axis {} of shape {} is empty, so it has no extreme", axis, input);
    known_sizes.push_back(input[axis].size());
  }
  const std::int64_t last = known_sizes.product() - 1;
  if (options.out_dtype && last > last_exact_integer(*options.out_dtype)) {
    fail("out_dtype {} cannot hold every position up to {}", *options.out_dtype, last);
  }
}

/// The shape that is left of input `reduced`. The axes may be the input after it.
Shape shape_left_of(const InferContext& context, int reduced) {
  const Shape& input = context.shape(reduced);
  if (const auto options = with_given_axes(context, reduced + 1)) {
    return reduced_shape(*options, input);
  }
  return reduced_shape_before_axes(context.options<ReduceOptions>(), input,
                                   context.shape(reduced + 1));
}

Shape infer_shape(Reduction reduction, const InferContext& context) {
  const Shape& input = context.shape(0);
  if (context.options<ReduceOptions>().select_last_index && !finds_position(reduction)) {
    fail("select_last_index is only for argmax and argmin");
  }
  if (const auto options = with_given_axes(context, 1); options && input.has_rank()) {
    if (input.layout().is_blocked()) check_blocked(reduction, *options, input);
    if (finds_position(reduction)) check_positions(*options, input);
  }
  return shape_left_of(context, 0);
}

DType infer_type(Reduction reduction, const InferContext& context) {
  const std::optional<DType> given = context.options<ReduceOptions>().out_dtype;
  return given.value_or(finds_position(reduction) ? DType::int64 : context.dtype(0));
}

Plan plan_of(Reduction reduction, const KernelSpec& spec) {
  ReduceOptions options = spec.options<ReduceOptions>();
  if (spec.inputs.size() > 1) options = with_axes(options, spec.values[1]);
  Dims target = spec.inputs[0].shape;
  const AxisSet reduced = reduced_axes(options, target);
  for (int axis = 0; axis < target.size(); ++axis) {
    if (reduced[axis]) target[axis] = 1;
  }
  Plan plan =
      make_plan(reduction, spec.inputs.first(1), target, spec.outputs[0].dtype, spec.requests[0]);
  plan.select_last_index = options.select_last_index;
  return plan;
}

Op& add_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .options<ReduceOptions>({{"axes", &ReduceOptions::axes},
                               {"keepdims", &ReduceOptions::keepdims},
                               {"exclude", &ReduceOptions::exclude},
                               {"out_dtype", &ReduceOptions::out_dtype},
                               {"noop_with_empty_axes", &ReduceOptions::noop_with_empty_axes},
                               {"select_last_index", &ReduceOptions::select_last_index}})
      .set<FAcceptsBlocked>(true);
}

void add_reduction(Registry& registry, const Row& row) {
  const Reduction reduction = row.reduction;
  Op& op = add_op(registry, row.name, row.summary)
               .inputs(1, 2)
               .set<FValueInputs>({1})
               .set<FWidens>({})
               .set<FCorrectLayout>([=](const LayoutContext& context) {
                 return reduce_in_layout(reduction, context);
               })
               .set<FInferShape>([=](const InferContext& context) {
                 return std::vector{infer_shape(reduction, context)};
               })
               .set<FInferType>([=](const InferContext& context) {
                 return std::vector{infer_type(reduction, context)};
               })
               .set<FGradient>([=](const GradientContext& context) {
                 return std::vector{reduction_gradient(reduction, context)};
               });
  run_on_engine(op, [=](const KernelSpec& spec) { return plan_of(reduction, spec); });
}

std::vector<Shape> infer_view_shape(const InferContext& context) {
  const Shape shape = shape_left_of(context, 1);
  const Shape& given = context.shape(0);
  if (shape.is_known() && given.is_known() && shape.sizes().product() != given.sizes().product()) {
    fail("cannot view shape {} as {}", given, shape);
  }
  return {shape};
}

std::vector<Symbol> view_gradient(const GradientContext& context) {
  ReduceOptions options = context.options<ReduceOptions>();
  options.keepdims = !options.keepdims;
  const Node& node = context.result.node();
  std::vector<Symbol> inputs = node.inputs;
  inputs[0] = context.dy();
  return {make_node(*node.op, options, std::move(inputs))};
}

}  // namespace

}  // namespace reduce

void register_reduce(Registry& registry) {
  using namespace reduce;
  for (const Row& row : rows) add_reduction(registry, row);
  add_op(registry, "ViewAsReduced", "Adds or drops the axes of size 1 that a reduction leaves")
      .inputs(2, 3)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; })
      .set<FValueInputs>({2})
      .set<FInferShape>(infer_view_shape)
      .set<FGradient>(view_gradient)
      .set<FIsView>(true);
  register_reductions_to_shape(registry);
}

}  // namespace tarn
