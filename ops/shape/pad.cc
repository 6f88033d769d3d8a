// Pad takes (x, pads, value, axes), and PadBackward (dy, pads, x, axes).

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/backward_inference.h"
#include "ops/shape/bound_pad.h"
#include "ops/shape/lists.h"
#include "ops/shape/operators.h"
#include "ops/shape/runs.h"
#include "ops/shape/window.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn {

std::span<const std::string_view> enum_names(PadMode) {
  static constexpr std::array<std::string_view, 4> names{"constant", "reflect", "edge", "wrap"};
  return names;
}

Tensor detail::pads_of(const Margins& margins) {
  if (margins.before.size() != margins.after.size()) {
    fail("Pad: before {} and after {} differ in length", margins.before, margins.after);
  }
  std::vector<std::int64_t> pads(margins.before.begin(), margins.before.end());
  pads.insert(pads.end(), margins.after.begin(), margins.after.end());
  return list_of(pads);
}

namespace shapes {
namespace {

enum PadInput : int { pads_input = 1, value_input, pad_axes_input, padded_input = value_input };

/// One axis: `kept` positions of the input from `first` on, between `before` and `after` new ones.
struct PaddedAxis {
  PaddedAxis(const Margins& margins, int axis, std::int64_t size) {
    const std::int64_t front = margins.before[axis];
    const std::int64_t back = margins.after[axis];
    const std::int64_t total = add_sizes(add_sizes(size, front), back);
    if (total < 0) {
      fail("pads {} and {} remove more than the {} positions of axis {}", front, back, size, axis);
    }
    before = std::clamp<std::int64_t>(front, 0, total);
    after = std::clamp<std::int64_t>(back, 0, total - before);
    kept = total - before - after;
    first = kept > 0 ? before - front : 0;
  }

  std::int64_t size() const { return before + kept + after; }

  std::int64_t before;
  std::int64_t after;
  std::int64_t kept;
  std::int64_t first;
};

Shape padded_shape(const InferContext& context, Shape shape) {
  const bool has_pads = given_list(context, pads_input, "pads").has_value();
  const std::optional<Dims> axes = given_dims(context, pad_axes_input, "axes");
  if (!shape.has_rank() || !has_pads || !axes) return forget_sizes(shape, axes);
  const Margins margins = margins_of(context.values, shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (margins.before[axis] == 0 && margins.after[axis] == 0) continue;
    if (!shape[axis].is_known()) {
      shape[axis] = Dim();
      continue;
    }
    const PaddedAxis padded(margins, axis, shape[axis].size());
    if (context.options<PadOptions>().mode != PadMode::constant && padded.kept == 0 &&
        padded.size() > 0) {
      fail("axis {} has no elements to repeat", axis);
    }
    shape[axis] = padded.size();
  }
  return shape;
}

std::vector<Shape> infer_shape(const InferContext& context) {
  const Shape& value = context.shape(value_input);
  if (context.dtype(value_input) != context.dtype(0) ||
      (value.is_known() && value.sizes().product() != 1)) {
    fail("the value must be one {}, but is {}", context.dtype(0), context.inputs[value_input]);
  }
  return {padded_shape(context, context.shape(0))};
}

/// Adds the runs of the new positions from `begin` up to `end`, counted from the first kept one.
void add_border(Runs& runs, const PaddedAxis& axis, PadMode mode, std::int64_t begin,
                std::int64_t end) {
  if (begin == end) return;
  if (mode == PadMode::edge || axis.kept == 1) {
    const std::int64_t nearest = begin < 0 ? 0 : axis.kept - 1;
    return runs.push_back({axis.before + begin, axis.first + nearest, end - begin, 0});
  }
  const std::int64_t rising = mode == PadMode::wrap ? axis.kept : axis.kept - 1;
  const std::int64_t period = mode == PadMode::wrap ? rising : 2 * rising;
  const auto add = [&](std::int64_t at, std::int64_t stop, std::int64_t repeats) {
    while (at < stop) {
      const std::int64_t phase = at - floor_div(at, period) * period;
      const bool rises = phase < rising;
      const std::int64_t length = std::min(stop - at, (rises ? rising : period) - phase);
      runs.push_back({axis.before + at, axis.first + (rises ? phase : period - phase), length,
                      rises ? 1 : -1, repeats, period});
      at += length;
    }
  };
  const std::int64_t periods = (end - begin) / period;
  if (periods > 0) add(begin, begin + period, periods);
  add(begin + periods * period, end, 1);
}

std::vector<Runs> runs_of(const KernelSpec& spec, const Dims& x) {
  const Margins margins = margins_of(spec.values, x.size());
  const PadMode mode = spec.options<PadOptions>().mode;
  if (mode == PadMode::constant) fail("is not for the constant mode, whose gradient is a Pad");
  std::vector<Runs> all;
  for (int i = 0; i < x.size(); ++i) {
    const PaddedAxis axis(margins, i, x[i]);
    Runs& runs = all.emplace_back(Runs{{axis.before, axis.first, axis.kept}});
    add_border(runs, axis, mode, -axis.before, 0);
    add_border(runs, axis, mode, axis.kept, axis.kept + axis.after);
  }
  return all;
}

layout::Pieces pieces_of(const KernelSpec& spec) {
  if (spec.options<PadOptions>().mode != PadMode::constant) return pieces_of_runs(spec, runs_of);
  const Dims& x = spec.inputs[0].shape;
  const Margins margins = margins_of(spec.values, x.size());
  Window from(spec.inputs[0]);
  Window to(spec.outputs[0]);
  for (int i = 0; i < x.size(); ++i) {
    const PaddedAxis axis(margins, i, x[i]);
    from.narrow(i, axis.first, axis.kept);
    to.narrow(i, axis.before, axis.kept);
  }
  layout::Pieces pieces = fill_around(to, {.input = value_input, .is_fill = true});
  pieces.push_back(copy_window(from, to));
  return pieces;
}

std::vector<Symbol> pad_gradient(const GradientContext& context) {
  const auto& options = context.options<PadOptions>();
  const Symbol& x = context.input(0);
  const Symbol& pads = context.input(pads_input);
  const Symbol& axes = context.input(pad_axes_input);
  if (options.mode != PadMode::constant) {
    return {call_op("PadBackward", options, context.dy(), pads, x, axes)};
  }
  const Tensor zero = Tensor::zeros({}, x.dtype());
  std::vector<Symbol> gradients{pad(context.dy(), -pads, options.mode, zero, axes), {}, {}};
  if (context.needed[value_input]) {
    const Symbol is_kept = pad(ones_like(x), pads, options.mode, zero, axes);
    const Symbol border = where(cast(is_kept, DType::boolean), zero, context.dy());
    gradients[value_input] = reshape_like(sum(border), context.input(value_input));
  }
  return gradients;
}

std::vector<Symbol> skip_if_no_pads(const RewriteContext& context) {
  const auto pads = entries_of(context.input(pads_input).node().constant);
  if (std::ranges::count(pads, 0) != std::ssize(pads)) return {};
  return {context.input(0)};
}

std::vector<Arranged> pad_in_layout(const LayoutContext& context) {
  const Margins margins = margins_of(values_of(context.node()), context.shape(0).size());
  return follow_first_input(context, pad_axes_input,
                            positions_in_first_input(context, margins.axes));
}

Op& add_pad_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .inputs(4)
      .options<PadOptions>({{"mode", &PadOptions::mode}})
      .set<FValueInputs>({pads_input, pad_axes_input})
      .set<FWidens>({})
      .set<FCorrectLayout>(pad_in_layout);
}

}  // namespace

Margins margins_of(std::span<const Tensor> values, int rank) {
  const auto list = [&](PadInput input) {
    return values[input].defined() ? entries_of(values[input]) : std::vector<std::int64_t>();
  };
  const std::vector<std::int64_t> pads = list(pads_input);
  const Dims axes(list(pad_axes_input));
  const int count = axes.empty() ? rank : axes.size();
  if (std::ssize(pads) != 2 * count) {
    fail("needs {} pads for {} axes, but got {}", 2 * count, count, pads.size());
  }
  Margins margins{Dims::filled(rank, 0), Dims::filled(rank, 0), resolve_axes(axes, count, rank)};
  for (int i = 0; i < count; ++i) {
    const auto axis = static_cast<int>(margins.axes[i]);
    margins.before[axis] = pads.data()[i];
    margins.after[axis] = pads.data()[count + i];
  }
  return margins;
}

std::optional<BoundPad> bound_pad(const RewriteContext& context, const Symbol& value) {
  const Node& node = value.node();
  if (node.op == nullptr || node.op->name() != "Pad") return std::nullopt;
  const Margins margins = margins_of(values_of(node), value.shape().rank());
  const PadMode mode = std::any_cast<const PadOptions&>(node.attributes).mode;
  const Tensor fill = context.constant(node.inputs[value_input]);
  const bool has_value = mode == PadMode::constant && fill.defined();
  return BoundPad{node.inputs[0], mode, margins.before, margins.after,
                  has_value ? std::optional(fill.to_doubles()[0]) : std::nullopt};
}

void register_pad(Registry& registry) {
  layout::copy_by_pieces(
      add_pad_op(registry, "Pad", "Longer or shorter axes, from (x, pads, value, axes)"), pieces_of)
      .set<FInferShape>(infer_shape)
      .set<FGradient>(pad_gradient)
      .set<FSimplify>(skip_if_no_pads);

  Op& backward =
      add_pad_op(registry, "PadBackward",
                 "The gradient of a Pad that repeats elements, from (dy, pads, x, axes)");
  infer_as_gradient_of(sum_over_runs(backward, runs_of), padded_input,
                       [](const InferContext& context) {
                         return ValueType{padded_shape(context, context.shape(padded_input)),
                                          context.dtype(padded_input)};
                       });
}

}  // namespace shapes
}  // namespace tarn
