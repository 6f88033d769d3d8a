// Tile takes (x, repeats), and TileBackward (dy, repeats, x).

#include <algorithm>

#include "core/fail.h"
#include "ops/backward_inference.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "ops/shape/runs.h"
#include "tarn/graph/gradient.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

constexpr int repeats_input = 1;
constexpr int tiled_input = 2;

Shape tiled_shape(const InferContext& context, Shape shape) {
  const std::optional<Dims> repeats = given_dims(context, repeats_input, "repeats");
  if (!repeats) return forget_sizes(shape);
  if (!shape.has_rank()) shape = shape_of_rank(repeats->size());
  if (repeats->size() != shape.rank() ||
      std::ranges::any_of(*repeats, [](std::int64_t count) { return count < 0; })) {
    fail("needs a count of 0 or more for each axis of {}, but got {}", shape, *repeats);
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t count = (*repeats)[axis];
    if (count == 1) continue;
    shape[axis] = shape[axis].is_known() ? Dim(Dims{shape[axis].size(), count}.product()) : Dim();
  }
  return shape;
}

std::vector<Runs> tile_runs(const KernelSpec& spec, const Dims& x) {
  const Dims repeats = dims_of(spec.values[repeats_input]);
  std::vector<Runs> runs;
  for (int axis = 0; axis < x.size(); ++axis) {
    runs.push_back({{.length = x[axis], .repeats = repeats[axis], .period = x[axis]}});
  }
  return runs;
}

std::vector<Arranged> in_layout(const LayoutContext& context) {
  const Dims repeats = dims_of(context.node().inputs[repeats_input].node().constant);
  return follow_first_input(context, repeats_input, context.present(0).order.arrange(repeats));
}

Op& add_tile_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .set<FValueInputs>({repeats_input})
      .set<FCorrectLayout>(in_layout);
}

}  // namespace

void register_tile(Registry& registry) {
  layout::copy_by_pieces(add_tile_op(registry, "Tile", "The first input repeated along each axis"),
                         [](const KernelSpec& spec) { return pieces_of_runs(spec, tile_runs); })
      .inputs(2)
      .set<FInferShape>([](const InferContext& context) {
        return std::vector{tiled_shape(context, context.shape(0))};
      })
      .set<FGradient>([](const GradientContext& context) {
        return std::vector{call_op("TileBackward", {}, context.dy(), context.input(repeats_input),
                                   context.input(0))};
      });

  Op& backward =
      add_tile_op(registry, "TileBackward", "The gradient of Tile, from (dy, repeats, x)");
  sum_over_runs(backward.inputs(3), tile_runs);
  infer_as_gradient_of(backward, tiled_input, [](const InferContext& context) {
    return ValueType{tiled_shape(context, context.shape(tiled_input)), context.dtype(tiled_input)};
  });
}

}  // namespace tarn::shapes
