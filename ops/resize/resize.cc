// The Resize operator, from (x[, target[, region]]), and its gradient, which has dy before those.

#include "tarn/ops/resize.h"

#include <cmath>

#include "ops/add_request.h"
#include "ops/backward_inference.h"
#include "ops/families.h"
#include "ops/resize/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"

namespace tarn {
namespace resizing {
namespace {

void check_mode(const ResizeOptions& options, DType dtype) {
  if (options.mode == Interpolation::nearest) {
    if (options.antialias) fail("antialias needs the mode linear or cubic");
  } else if (!is_floating(dtype) && dtype != DType::int8 && dtype != DType::uint8 &&
             dtype != DType::int32) {
    fail("only the mode nearest takes {}; the others take floats, int8, uint8 and int32", dtype);
  }
  if (!std::isfinite(options.cubic_coefficient)) {
    fail("cubic_coefficient must be finite, but is {}", options.cubic_coefficient);
  }
}

/// `lists` are the inputs after x.
void check_lists(const ResizeOptions& options, std::span<const ValueType> lists) {
  if (int{!options.size.empty()} + int{options.scale != 0} + int{!lists.empty()} != 1) {
    fail("needs exactly one of a size, a scale other than 0, and an input with sizes or scales");
  }
  if (lists.size() == 2 && options.coordinates != ResizeCoordinates::tf_crop_and_resize) {
    fail("a region needs the coordinates tf_crop_and_resize");
  }
  for (const ValueType& list : lists) {
    if (!list.shape.may_equal({Dim()}) || list.dtype == DType::boolean) {
      fail("sizes, scales and a region must be vectors of numbers, but one is {}", list);
    }
  }
}

/// For sizes or scales of which only the shape is known.
Shape shape_before_target(const ResizeOptions& options, Shape shape, const Shape& target) {
  const bool has_count = target.is_known();
  const Dims axes =
      has_count || !options.axes.empty()
          ? resized_axes(options, shape, has_count ? target[0].size() : options.axes.size())
          : AxisOrder::plain(shape.rank()).axes();
  for (const std::int64_t axis : axes) shape[static_cast<int>(axis)] = Dim();
  return shape;
}

template <int X>
ValueType resized_type(const InferContext& context) {
  const auto& options = context.options<ResizeOptions>();
  const auto lists = context.inputs.subspan(X + 1);
  check_mode(options, context.dtype(X));
  check_lists(options, lists);
  ValueType y = context.inputs[X];
  if (!y.shape.has_rank()) return y;
  const Tensor target = lists.empty() ? Tensor() : context.value(X + 1);
  const Tensor region = lists.size() < 2 ? Tensor() : context.value(X + 2);
  if (!lists.empty() && !target.defined()) {
    return {shape_before_target(options, y.shape, lists[0].shape), y.dtype};
  }
  for (const Scaling& scaling : scalings_of(options, y.shape, target, region)) {
    // A scale of 1 keeps a dimension's name.
    if (scaling.scale != 1) y.shape[scaling.axis] = scaling.output < 0 ? Dim() : scaling.output;
  }
  return y;
}

/// Any order is fast, so it follows the first input.
template <std::size_t X>
std::vector<Arranged> in_layout(const LayoutContext& context) {
  const AxisOrder& order = context.present(0).order;
  ResizeOptions options = context.options<ResizeOptions>();
  std::optional<std::int64_t> count;
  if (context.node().inputs.size() > X + 1) count = context.shape(X + 1)[0];
  options.axes = resized_axes(options, context.shape(X), count);
  for (std::int64_t& axis : options.axes) axis = order.position_of(axis);
  return context.throughout(order, options);
}

std::vector<Symbol> gradient(const GradientContext& context) {
  std::vector<Symbol> inputs = context.result.node().inputs;
  inputs.insert(inputs.begin(), context.dy());
  return {
      make_node(default_registry().at("ResizeBackward"), context.options<ResizeOptions>(), inputs)};
}

Op& add_op(Registry& registry, Direction direction, const char* name, const char* summary) {
  return registry.add(name, summary)
      .options<ResizeOptions>({{"mode", &ResizeOptions::mode},
                               {"axes", &ResizeOptions::axes},
                               {"coordinates", &ResizeOptions::coordinates},
                               {"rounding", &ResizeOptions::rounding},
                               {"aspect_ratio", &ResizeOptions::aspect_ratio},
                               {"antialias", &ResizeOptions::antialias},
                               {"exclude_outside", &ResizeOptions::exclude_outside},
                               {"cubic_coefficient", &ResizeOptions::cubic_coefficient},
                               {"extrapolation_value", &ResizeOptions::extrapolation_value},
                               {"size", &ResizeOptions::size},
                               {"scale", &ResizeOptions::scale}})
      .set<FCompute<Cpu>>(adding_through_scratch([direction](const KernelSpec& spec) {
        return cpu::prepare(make_plan(direction, spec), spec.threads);
      }));
}

}  // namespace
}  // namespace resizing

std::span<const std::string_view> enum_names(Interpolation) {
  static constexpr std::string_view names[] = {"nearest", "linear", "cubic"};
  return names;
}

std::span<const std::string_view> enum_names(ResizeCoordinates) {
  static constexpr std::string_view names[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
  return names;
}

std::span<const std::string_view> enum_names(ResizeRounding) {
  static constexpr std::string_view names[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                               "ceil", "ceil_if_shrinking"};
  return names;
}

std::span<const std::string_view> enum_names(AspectRatio) {
  static constexpr std::string_view names[] = {"stretch", "not_larger", "not_smaller"};
  return names;
}

void register_resize(Registry& registry) {
  using namespace resizing;
  add_op(registry, Direction::forward, "Resize", "Nearest, linear or cubic resampling of any axes")
      .inputs(1, 3)
      .set<FValueInputs>({1, 2})
      .set<FInferShape>(
          [](const InferContext& context) { return std::vector{resized_type<0>(context).shape}; })
      .set<FWidens>({})
      .set<FCorrectLayout>(in_layout<0>)
      .set<FGradient>(gradient);

  Op& backward = add_op(registry, Direction::backward, "ResizeBackward",
                        "The gradient of Resize, from dy and its inputs")
                     .inputs(2, 4)
                     .dtypes(floating_dtypes)
                     .set<FValueInputs>({2, 3})
                     .set<FCorrectLayout>(in_layout<1>);
  infer_as_gradient_of(backward, 1, resized_type<1>);
}

}  // namespace tarn
