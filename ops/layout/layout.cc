// The ConvertLayout operator and its backward operator: inference, layouts, gradient.

#include "tarn/ops/layout.h"

#include "core/fail.h"
#include "ops/families.h"
#include "ops/layout/logical_dim.h"
#include "ops/layout/plan.h"
#include "ops/pooling/plan.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"

namespace tarn {
namespace layout {
namespace {

/// "ConvertLayoutBackward" takes (dy, x), and reads only the type of x.
constexpr int backward_x_input = 1;

Layout source_layout(const ConvertLayoutOptions& options, const Shape& x) {
  if (options.to.empty()) fail("needs a layout to convert to, such as NHWC");
  const bool is_open = !x.has_rank() && options.from.empty();
  const Layout from = is_open ? Layout::channels_first(options.to.spatial_rank())
                              : pooling::layout_of(options.from, x);
  if (from.spatial_rank() != options.to.spatial_rank()) {
    fail("cannot convert {} from {} to {}: their spatial axes differ", x, from, options.to);
  }
  return from;
}

Shape converted_shape(const ConvertLayoutOptions& options, const Shape& x) {
  const Shape source = x.with_layout(source_layout(options, x));
  // This checks that the blocks have the sizes that the layout names.
  if (source.is_known()) source.layout().logical_shape(source.sizes());

  // By name, to drop the sizes that it may have recorded for another tensor.
  Layout to = to_string(options.to);
  std::vector<Dim> dims;
  for (int i = 0; i < to.rank(); ++i) {
    const auto [letter, lanes] = to[i];
    const std::int64_t block = to.block_of(letter);
    const Dim logical = logical_dim(source, letter);
    if (lanes > 0) {
      dims.emplace_back(lanes);
    } else if (block == 1) {
      dims.push_back(logical);
    } else if (logical.is_known()) {
      dims.emplace_back(ceil_div(logical.size(), block));
      to = to.with_logical_size(letter, logical.size());
    } else {
      dims.emplace_back();
    }
  }
  return Shape(std::move(dims), to);
}

std::vector<Shape> infer_shape(const InferContext& context) {
  return {converted_shape(context.options<ConvertLayoutOptions>(), context.shape(0))};
}

std::vector<Shape> infer_backward_shape(const InferContext& context) {
  const ValueType& x = context.inputs[backward_x_input];
  require_like("the output's gradient", context.inputs[0],
               {converted_shape(context.options<ConvertLayoutOptions>(), x.shape), x.dtype});
  return {x.shape};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  return {call_op("ConvertLayoutBackward", context.options<ConvertLayoutOptions>(), context.dy(),
                  context.input(0))};
}

Op& add_op(Registry& registry, const char* name, const char* summary) {
  const auto pieces = [](const KernelSpec& spec) { return pieces_of(conversion_of(spec)); };
  return copy_by_pieces(registry.add(name, summary), pieces)
      .options<ConvertLayoutOptions>(
          {{"to", &ConvertLayoutOptions::to}, {"from", &ConvertLayoutOptions::from}})
      .set<FAcceptsBlocked>(true);
}

}  // namespace

Conversion conversion_of(const KernelSpec& spec) {
  const auto& options = spec.options<ConvertLayoutOptions>();
  const TensorType& x = spec.inputs.back();
  const Layout from = source_layout(options, Shape(x.shape, x.layout));
  Conversion conversion{from, options.to, from.logical_shape(x.shape), x.dtype};
  if (std::ssize(spec.inputs) > backward_x_input) std::swap(conversion.from, conversion.to);
  return conversion;
}

}  // namespace layout

void register_layout(Registry& registry) {
  using namespace layout;
  add_op(registry, "ConvertLayout", "Moves the elements into another layout")
      .set<FInferShape>(infer_shape)
      .set<FGradient>(gradient);

  add_op(registry, "ConvertLayoutBackward", "The gradient of ConvertLayout, from (dy, x)")
      .inputs(2)
      .dtypes(floating_dtypes)
      .set<FInferShape>(infer_backward_shape)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{backward_x_input}; });
}

}  // namespace tarn
