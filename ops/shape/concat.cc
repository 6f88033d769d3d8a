// Concat and Split, each of which is the other's gradient.

#include <numeric>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "ops/shape/window.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

constexpr std::int64_t most_parts = 1 << 20;

/// What two parts together tell of the axes other than `axis`.
Shape agreed_shape(Shape a, const Shape& b, int axis) {
  const bool name_two = !a.layout().empty() && !b.layout().empty() && a.layout() != b.layout();
  if (name_two || !forget_sizes(a, Dims{axis}).may_equal(b)) {
    fail("cannot join {} and {} along axis {}", a, b, axis);
  }
  for (int i = 0; i < a.rank(); ++i) {
    if (b[i].is_known() || a[i] == Dim()) a[i] = b[i];
  }
  return a.layout().empty() ? a.with_layout(b.layout()) : a;
}

Shape joined_shape(std::span<const ValueType> parts, std::int64_t given_axis) {
  Shape joined = Shape::of_unknown_rank();
  int axis = 0;
  Dim total = 0;
  for (const auto& [shape, dtype] : parts) {
    if (dtype != parts[0].dtype) fail("cannot join {} and {}", parts[0].dtype, dtype);
    if (!shape.has_rank()) {
      total = Dim();
      continue;
    }
    if (!joined.has_rank()) axis = resolve_axis(given_axis, shape);
    joined = joined.has_rank() ? agreed_shape(joined, shape, axis) : shape;
    const bool is_known = total.is_known() && shape[axis].is_known();
    total = is_known ? Dim(add_sizes(total.size(), shape[axis].size())) : Dim();
  }
  if (joined.has_rank()) joined[axis] = total;
  return joined;
}

std::vector<Shape> infer_concat(const InferContext& context) {
  return {joined_shape(context.inputs, context.options<AxisOptions>().axis)};
}

std::vector<Dim> equal_sizes(const Dim& whole, std::int64_t count) {
  if (!whole.is_known()) return std::vector<Dim>(static_cast<std::size_t>(count));
  const std::int64_t size = ceil_div(whole.size(), count);
  const std::int64_t last = size - (count - whole.size() % count) % count;
  if (last < 0) fail("cannot cut {} into {} parts of which only the last is smaller", whole, count);
  std::vector<Dim> sizes(static_cast<std::size_t>(count), size);
  sizes.back() = last;
  return sizes;
}

std::vector<Dim> listed_sizes(const InferContext& context, const Dim& whole, std::int64_t count) {
  const auto sizes = given_list(context, 1, "the list of sizes");
  if (!sizes) return std::vector<Dim>(static_cast<std::size_t>(count));
  const std::int64_t total =
      std::accumulate(sizes->begin(), sizes->end(), std::int64_t{0}, add_sizes);
  if (std::ssize(*sizes) != count || std::ranges::min(*sizes) < 0 ||
      (whole.is_known() && total != whole.size())) {
    fail("cannot cut {} into {} parts of the sizes ({})", whole, count, fmt::join(*sizes, ", "));
  }
  return {sizes->begin(), sizes->end()};
}

std::vector<Shape> infer_split(const InferContext& context) {
  const auto [given_axis, count] = context.options<SplitOptions>();
  if (count < 1 || count > most_parts) fail("needs 1 to {} parts, but got {}", most_parts, count);
  const Shape& x = context.shape(0);
  std::vector<Shape> parts(static_cast<std::size_t>(count), x);
  if (!x.has_rank()) return parts;
  const int axis = resolve_axis(given_axis, x);
  const std::vector<Dim> sizes = context.input_count() > 1 ? listed_sizes(context, x[axis], count)
                                                           : equal_sizes(x[axis], count);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i][axis] = sizes[i];
  return parts;
}

std::vector<Shape> infer_split_like(const InferContext& context) {
  const auto [axis, count] = context.options<SplitOptions>();
  const std::span<const ValueType> likes = context.inputs.subspan(1);
  if (count != std::ssize(likes)) fail("has {} parts, but the count {}", likes.size(), count);
  const Shape joined = joined_shape(likes, axis);
  if (!joined.may_equal(context.shape(0))) {
    fail("the parts make up {}, but the input is {}", joined, context.shape(0));
  }
  std::vector<Shape> parts;
  for (const ValueType& like : likes) parts.push_back(like.shape);
  return parts;
}

/// Where each part lies in the whole.
std::vector<Window> windows_of(std::span<const TensorType> parts, const TensorType& whole,
                               std::int64_t given_axis) {
  const int axis = resolve_axis(given_axis, whole.shape);
  std::vector<Window> windows;
  std::int64_t start = 0;
  for (const TensorType& part : parts) {
    windows.emplace_back(whole).narrow(axis, start, part.shape[axis]);
    start += part.shape[axis];
  }
  return windows;
}

layout::Pieces concat_pieces(const KernelSpec& spec) {
  layout::Pieces pieces;
  for (const Window& place :
       windows_of(spec.inputs, spec.outputs[0], spec.options<AxisOptions>().axis)) {
    const auto part = static_cast<int>(pieces.size());
    pieces.push_back(copy_window(Window(spec.inputs.data()[part]), place, {.input = part}));
  }
  return pieces;
}

layout::Pieces split_pieces(const KernelSpec& spec) {
  layout::Pieces pieces;
  for (const Window& place :
       windows_of(spec.outputs, spec.inputs[0], spec.options<SplitOptions>().axis)) {
    const auto part = static_cast<int>(pieces.size());
    pieces.push_back(copy_window(place, Window(spec.outputs.data()[part]), {.output = part}));
  }
  return pieces;
}

std::vector<Symbol> concat_gradient(const GradientContext& context) {
  std::vector<Symbol> inputs = context.result.node().inputs;
  const SplitOptions options{context.options<AxisOptions>().axis, std::ssize(inputs)};
  inputs.insert(inputs.begin(), context.dy());
  return detail::apply("SplitLike", options, std::move(inputs));
}

std::vector<Symbol> split_gradient(const GradientContext& context) {
  std::vector<Symbol> parts;
  for (const Symbol& output : outputs_of(context.result)) {
    const Symbol& dy = context.dy(parts.size());
    parts.push_back(dy.defined() ? dy : zeros_like(output));
  }
  return {concat(parts, context.options<SplitOptions>().axis)};
}

template <class Options>
std::vector<Arranged> in_order(const LayoutContext& context, const AxisOrder& order) {
  Options options = context.options<Options>();
  options.axis = order.position_of(options.axis);
  return context.throughout(order, options);
}

std::vector<Symbol> skip_single_part(const RewriteContext& context) {
  const bool is_whole =
      context.node().outputs.size() == 1 && context.input(0).shape() == context.result.shape();
  return is_whole ? std::vector{context.input(0)} : std::vector<Symbol>();
}

Op& add_split(Registry& registry, const char* name, const char* summary) {
  return layout::copy_by_pieces(registry.add(name, summary), split_pieces)
      .options<SplitOptions>({{"axis", &SplitOptions::axis}, {"count", &SplitOptions::count}})
      .set<FGradient>(split_gradient)
      .set<FSimplify>(skip_single_part)
      .set<FWidens>({})
      .set<FCorrectLayout>([](const LayoutContext& context) {
        return in_order<SplitOptions>(context, context.present(0).order);
      });
}

}  // namespace

void register_concat(Registry& registry) {
  layout::copy_by_pieces(registry.add("Concat", "The inputs joined along an axis"), concat_pieces)
      .inputs(1, Op::any_number)
      .options<AxisOptions>({{"axis", &AxisOptions::axis}})
      .set<FInferShape>(infer_concat)
      .set<FGradient>(concat_gradient)
      .set<FSimplify>(skip_single_part)
      .set<FWidens>({})
      .set<FCorrectLayout>([](const LayoutContext& context) {
        return in_order<AxisOptions>(context, context.leading_order());
      });

  add_split(registry, "Split", "Parts along an axis: equal, or of the second input's sizes")
      .inputs(1, 2)
      .set<FValueInputs>({1})
      .set<FInferShape>(infer_split);

  add_split(registry, "SplitLike", "The first input cut into parts of the others' shapes")
      .inputs(2, Op::any_number)
      .set<FInferShape>(infer_split_like)
      .set<FShapeOnlyInputs>([](const Attributes& attributes) {
        const std::int64_t count = std::any_cast<const SplitOptions&>(attributes).count;
        std::vector<int> likes(
            static_cast<std::size_t>(std::clamp<std::int64_t>(count, 0, most_parts)));
        std::iota(likes.begin(), likes.end(), 1);
        return likes;
      });
}

}  // namespace tarn::shapes
