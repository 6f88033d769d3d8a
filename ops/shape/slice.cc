// Slice takes (x, starts, ends, axes, steps). SliceBackward takes dy in the place of x, and x last.

#include <algorithm>

#include "core/fail.h"
#include "ops/backward_inference.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "ops/shape/window.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

enum SliceInput : int { starts_input = 1, ends_input, axes_input, steps_input, sliced_input };

/// With one axis and one step for each start.
SliceRanges ranges_of(std::span<const Tensor> values, int rank) {
  const auto list = [&](SliceInput input) {
    return values[input].defined() ? dims_of(values[input]) : Dims();
  };
  SliceRanges ranges{list(starts_input), list(ends_input), list(axes_input), list(steps_input)};
  const int count = ranges.starts.size();
  if (ranges.steps.empty()) ranges.steps = Dims::filled(count, 1);
  if (ranges.ends.size() != count || ranges.steps.size() != count) {
    fail("starts {}, ends {} and steps {} differ in length", ranges.starts, ranges.ends,
         ranges.steps);
  }
  if (std::ranges::count(ranges.steps, 0) > 0) fail("steps {} hold a 0", ranges.steps);
  ranges.axes = resolve_axes(ranges.axes, count, rank);
  return ranges;
}

struct Positions {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Those that range `i` takes from an axis of this size.
Positions positions_of(const SliceRanges& ranges, int i, std::int64_t size) {
  if (size == 0) return {};
  const std::int64_t step = ranges.steps[i];
  const auto place = [&](std::int64_t at, std::int64_t least) {
    return std::clamp(at < 0 ? at + size : at, least, step > 0 ? size : size - 1);
  };
  const std::int64_t first = place(ranges.starts[i], 0);
  const bool runs_to_start = step < 0 && is_open_end(ranges.ends[i]);
  const std::int64_t end = runs_to_start ? -1 : place(ranges.ends[i], step > 0 ? 0 : -1);
  if (step > 0 ? end <= first : end >= first) return {};
  return {first, (end - first + (step > 0 ? -1 : 1)) / step + 1};
}

Shape sliced_shape(const InferContext& context, Shape shape) {
  const bool has_starts = given_dims(context, starts_input, "starts").has_value();
  const bool has_ends = given_dims(context, ends_input, "ends").has_value();
  const bool has_steps = given_dims(context, steps_input, "steps").has_value();
  const std::optional<Dims> axes = given_dims(context, axes_input, "axes");
  if (!shape.has_rank() || !has_starts || !has_ends || !has_steps || !axes) {
    return forget_sizes(shape, axes);
  }
  const SliceRanges ranges = ranges_of(context.values, shape.rank());
  for (int i = 0; i < ranges.axes.size(); ++i) {
    Dim& dim = shape[static_cast<int>(ranges.axes[i])];
    if (dim.is_known()) {
      dim = positions_of(ranges, i, dim.size()).count;
    } else if (ranges.starts[i] != 0 || ranges.ends[i] != to_end || ranges.steps[i] != 1) {
      dim = Dim();
    }
  }
  return shape;
}

Window window_in(const TensorType& x, std::span<const Tensor> values) {
  const SliceRanges ranges = ranges_of(values, x.shape.size());
  Window window(x);
  for (int i = 0; i < ranges.axes.size(); ++i) {
    const auto axis = static_cast<int>(ranges.axes[i]);
    const auto [first, count] = positions_of(ranges, i, x.shape[axis]);
    window.narrow(axis, first, count, ranges.steps[i]);
  }
  return window;
}

layout::Pieces slice_pieces(const KernelSpec& spec) {
  return {copy_window(window_in(spec.inputs[0], spec.values), Window(spec.outputs[0]))};
}

layout::Pieces backward_pieces(const KernelSpec& spec) {
  const Window window = window_in(spec.outputs[0], spec.values);
  layout::Pieces pieces = fill_around(window, layout::Route::zeros());
  pieces.push_back(copy_window(Window(spec.inputs[0]), window));
  return pieces;
}

std::vector<Symbol> slice_gradient(const GradientContext& context) {
  std::vector<Symbol> inputs = context.result.node().inputs;
  inputs.push_back(context.input(0));
  inputs[0] = context.dy();
  return detail::apply("SliceBackward", {}, std::move(inputs));
}

std::vector<Symbol> skip_if_whole(const RewriteContext& context) {
  const TensorType x = context.input(0).type().concrete();
  const Window window = window_in(x, values_of(context.node()));
  if (window.sizes != x.shape || window.steps != Window(x).steps) return {};
  return {context.input(0)};
}

std::vector<Arranged> slice_in_layout(const LayoutContext& context) {
  const SliceRanges ranges = ranges_of(values_of(context.node()), context.shape(0).size());
  return follow_first_input(context, axes_input, positions_in_first_input(context, ranges.axes));
}

Op& add_op(Registry& registry, const char* name, const char* summary,
           layout::FPieces::Value pieces) {
  return layout::copy_by_pieces(registry.add(name, summary), std::move(pieces))
      .set<FValueInputs>({starts_input, ends_input, axes_input, steps_input})
      .set<FWidens>({})
      .set<FCorrectLayout>(slice_in_layout);
}

}  // namespace

void register_slice(Registry& registry) {
  add_op(registry, "Slice", "Evenly spaced positions, from (x, starts, ends, axes, steps)",
         slice_pieces)
      .inputs(5)
      .set<FInferShape>([](const InferContext& context) {
        return std::vector{sliced_shape(context, context.shape(0))};
      })
      .set<FGradient>(slice_gradient)
      .set<FSimplify>(skip_if_whole);

  Op& backward =
      add_op(registry, "SliceBackward",
             "The gradient of Slice, from (dy, starts, ends, axes, steps, x)", backward_pieces);
  infer_as_gradient_of(backward.inputs(6), sliced_input, [](const InferContext& context) {
    return ValueType{sliced_shape(context, context.shape(sliced_input)),
                     context.dtype(sliced_input)};
  });
}

}  // namespace tarn::shapes
