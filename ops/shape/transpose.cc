#include <algorithm>

#include "ops/layout/pieces.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

/// The input's axes, in the order that they have in the result.
AxisOrder order_of(const TransposeOptions& options, int rank) {
  Dims axes = resolve_axes(options.axes, rank, rank);
  if (options.axes.empty()) std::ranges::reverse(axes);
  return AxisOrder(axes);
}

std::vector<Shape> infer_transposed(const InferContext& context) {
  const auto& options = context.options<TransposeOptions>();
  const Shape& x = context.shape(0);
  if (!x.has_rank() && options.axes.empty()) return {x};
  const AxisOrder order = order_of(options, x.has_rank() ? x.rank() : options.axes.size());
  std::vector<Dim> dims;
  for (int i = 0; i < order.rank(); ++i) dims.push_back(x.has_rank() ? x[order[i]] : Dim());
  return {Shape(std::move(dims))};
}

layout::Pieces transposed_pieces(const KernelSpec& spec) {
  const TensorType& y = spec.outputs[0];
  const AxisOrder order = order_of(spec.options<TransposeOptions>(), y.shape.size());
  return {layout::strided_piece(y.shape, order.arrange(layout::byte_strides(spec.inputs[0])),
                                layout::byte_strides(y))};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  const auto& options = context.options<TransposeOptions>();
  return {transpose(context.dy(), order_of(options, options.axes.size()).inverse().axes())};
}

/// The input's memory is the result too, with its axes numbered anew.
std::vector<Arranged> renumber_axes(const LayoutContext& context) {
  const auto& [memory, order] = context.present(0);
  const AxisOrder new_numbers =
      order_of(context.options<TransposeOptions>(), order.rank()).inverse();
  return {{memory, AxisOrder(order.arrange(new_numbers.axes()))}};
}

}  // namespace

void register_transpose(Registry& registry) {
  layout::copy_by_pieces(registry.add("Transpose", "The axes in another order"), transposed_pieces)
      .options<TransposeOptions>({{"axes", &TransposeOptions::axes}})
      .set<FRole>(Role::transpose)
      .set<FInferShape>(infer_transposed)
      .set<FGradient>(gradient)
      .set<FWidens>({})
      .set<FCorrectLayout>(renumber_axes);
}

}  // namespace tarn::shapes
