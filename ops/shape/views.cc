// The operators that only give elements another shape. They are views, so they have no kernels.

#include <algorithm>

#include "core/fail.h"
#include "ops/shape/foresight.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "ops/shape/view_layout.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"
#include "tarn/ops/shape.h"

namespace tarn::shapes {
namespace {

/// A product of dimensions: a number, times those that are not known yet.
struct Product {
  explicit Product(std::span<const Dim> dims) {
    Dims known;
    for (const Dim& dim : dims) {
      if (dim.is_known()) {
        known.push_back(dim.size());
      } else {
        unknown.push_back(dim);
      }
    }
    number = known.product();
  }

  /// A lone factor keeps its name, as "batch" does through a flatten.
  Dim to_dim() const {
    if (unknown.empty() || number == 0) return number;
    return unknown.size() == 1 && number == 1 ? unknown[0] : Dim();
  }

  std::int64_t number = 1;
  std::vector<Dim> unknown;
};

void check_target(const Dims& target, const Shape& input, bool allow_zero) {
  if (std::ranges::count(target, -1) > 1) fail("shape {} has more than one -1", target);
  for (int i = 0; i < target.size(); ++i) {
    if (target[i] < -1) fail("shape {} has a size below -1", target);
    if (target[i] == 0 && !allow_zero && input.has_rank() && i >= input.rank()) {
      fail("shape {} keeps axis {}, which the input {} does not have", target, i, input);
    }
  }
}

Shape reshaped(const Shape& input, const Dims& target, bool allow_zero) {
  check_target(target, input, allow_zero);
  std::vector<Dim> dims(static_cast<std::size_t>(target.size()));
  // An unknown size that is kept is on both sides, so it cancels.
  Shape source = input;
  Dims divisors;
  Dim* left_over = nullptr;
  for (int i = 0; i < target.size(); ++i) {
    Dim& dim = dims.data()[i];
    if (target[i] == -1) {
      left_over = &dim;
    } else if (target[i] != 0 || allow_zero) {
      dim = target[i];
    } else if (input.has_rank()) {
      dim = input[i];
      if (!dim.is_known()) source[i] = 1;
    }
    if (dim.is_known()) divisors.push_back(dim.size());
  }
  if (!input.has_rank()) return Shape(std::move(dims));

  Product elements(source.dims());
  const std::int64_t divisor = divisors.product();
  const bool fits = left_over != nullptr ? divisor != 0 && elements.number % divisor == 0
                                         : elements.number == divisor;
  if (!fits && elements.unknown.empty()) fail("cannot give {} the shape {}", input, target);
  if (fits && left_over != nullptr) {
    elements.number /= divisor;
    *left_over = elements.to_dim();
  }
  return Shape(std::move(dims));
}

Shape outlined(const Shape& input, const Dims& outline) {
  if (std::ranges::count(outline, open_size) == 0) return reshaped(input, outline, false);
  Shape shape = shape_of_rank(outline.size());
  for (int i = 0; i < outline.size(); ++i) {
    if (outline[i] > 0) shape[i] = outline[i];
    if (outline[i] == 0 && i < input.rank()) shape[i] = input[i];
  }
  return shape;
}

std::vector<Shape> infer_reshape(const InferContext& context) {
  const auto& options = context.options<ReshapeOptions>();
  if (context.input_count() == 1) {
    return {reshaped(context.shape(0), options.shape, options.allow_zero)};
  }
  if (!options.shape.empty()) fail("got both the attribute shape {} and an input", options.shape);
  const Shape& list = context.shape(1);
  if (context.dtype(1) != DType::int64 || !list.may_equal({Dim()})) {
    fail("the shape must be an int64 vector, but is {}", context.inputs[1]);
  }
  if (context.value(1).defined()) {
    const Dims target(context.value(1).to_vector<std::int64_t>());
    return {reshaped(context.shape(0), target, options.allow_zero)};
  }
  if (!options.outline.empty()) return {outlined(context.shape(0), options.outline)};
  return {list.is_known() ? shape_of_rank(list[0].size()) : Shape::of_unknown_rank()};
}

std::vector<Shape> infer_reshape_like(const InferContext& context) {
  const Shape& input = context.shape(0);
  const Shape& like = context.shape(1);
  if (input.is_known() && like.is_known() && input.sizes().product() != like.sizes().product()) {
    fail("cannot give {} the shape {}", input, like);
  }
  return {like};
}

std::vector<Shape> infer_flatten(const InferContext& context) {
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return {Shape{Dim(), Dim()}};
  const std::int64_t axis = context.options<FlattenOptions>().axis;
  if (axis < -input.rank() || axis > input.rank()) {
    fail("axis {} is out of range for the input {}", axis, input);
  }
  const std::span<const Dim> dims = input.dims();
  const auto split = static_cast<std::size_t>(axis < 0 ? axis + input.rank() : axis);
  return {Shape{Product(dims.first(split)).to_dim(), Product(dims.subspan(split)).to_dim()}};
}

/// For axes that are not known yet. Each changes the rank by `change`.
Shape with_open_axes(const InferContext& context, int change) {
  const Shape& axes = context.shape(1);
  if (!context.shape(0).has_rank() || !axes.is_known()) return Shape::of_unknown_rank();
  return shape_of_rank(add_sizes(context.shape(0).rank(), change * axes.sizes().product()));
}

std::vector<Shape> infer_squeeze(const InferContext& context) {
  const Shape& input = context.shape(0);
  const std::optional<Dims> given = given_dims(context, 1, "axes");
  if (!given || !input.has_rank()) return {with_open_axes(context, -1)};
  if (given->empty() && !input.is_known()) return {Shape::of_unknown_rank()};
  const Dims axes = resolve_axes(*given, given->size(), input.rank());
  std::vector<Dim> dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim& dim = input[axis];
    if (axes.empty() ? dim.size() != 1 : std::ranges::count(axes, axis) == 0) {
      dims.push_back(dim);
    } else if (dim.is_known() && dim.size() != 1) {
      fail("axis {} of {} does not have size 1", axis, input);
    }
  }
  return {Shape(std::move(dims))};
}

std::vector<Shape> infer_unsqueeze(const InferContext& context) {
  const Shape& input = context.shape(0);
  const std::optional<Dims> given = given_dims(context, 1, "axes");
  if (!given || !input.has_rank()) return {with_open_axes(context, 1)};
  Shape shape = shape_of_rank(input.rank() + given->size());
  const Dims axes = resolve_axes(*given, given->size(), shape.rank());
  for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
    shape[axis] = std::ranges::count(axes, axis) > 0 ? Dim(1) : input[next++];
  }
  return {shape};
}

Op& add_view(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .set<FIsView>(true)
      .set<FCorrectLayout>(view_in_layout)
      .set<FGradient>([](const GradientContext& context) {
        return std::vector{reshape_like(context.dy(), context.input(0))};
      });
}

}  // namespace

void register_views(Registry& registry) {
  add_view(registry, "Reshape", "The same elements in the shape of the attribute or second input")
      .inputs(1, 2)
      .options<ReshapeOptions>({{"shape", &ReshapeOptions::shape},
                                {"allow_zero", &ReshapeOptions::allow_zero},
                                {"outline", &ReshapeOptions::outline}})
      .set<FValueInputs>({1})
      .set<FRole>(Role::reshape)
      .set<FInferShape>(infer_reshape);

  add_view(registry, "ReshapeLike", "The same elements in the shape of the second input")
      .inputs(2)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; })
      .set<FInferShape>(infer_reshape_like);

  add_view(registry, "Flatten", "The same elements as a matrix, split before an axis")
      .options<FlattenOptions>({{"axis", &FlattenOptions::axis}})
      .set<FInferShape>(infer_flatten);

  add_view(registry, "Squeeze", "Without the listed axes of size 1, or without all")
      .inputs(2)
      .set<FValueInputs>({1})
      .set<FInferShape>(infer_squeeze);

  add_view(registry, "Unsqueeze", "With new axes of size 1 at the listed positions")
      .inputs(2)
      .set<FValueInputs>({1})
      .set<FInferShape>(infer_unsqueeze);

  registry.add("Identity", "The input itself")
      .set<FIsView>(true)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>([](const InferContext& context) { return std::vector{context.shape(0)}; })
      .set<FGradient>([](const GradientContext& context) { return std::vector{context.dy()}; });
}

}  // namespace tarn::shapes
