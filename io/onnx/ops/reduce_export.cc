// Saving reductions and softmax.

#include <algorithm>

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "ops/reduce/axes.h"
#include "ops/reduce/operators.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// The axes of `x` that are reduced, or else those that are kept.
Dims axes_that_are(bool reduced, const ReduceOptions& options, const Shape& x) {
  if (!x.has_rank()) fail("ONNX needs the rank of the input, which is not known");
  const reduce::AxisSet set = reduce::reduced_axes(options, x);
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (set[static_cast<std::size_t>(axis)] == reduced) axes.push_back(axis);
  }
  return axes;
}

/// With the axes of a second input, which must be a constant, among them.
ReduceOptions fixed_options(const OnnxWriter& out) {
  const auto& options = out.options<ReduceOptions>();
  if (out.input_count() == 1) return options;
  const Tensor& axes = out.source(1).node().constant;
  if (!axes.defined()) fail("ONNX has no equivalent of it with axes that are computed");
  return reduce::with_axes(options, axes);
}

/// ONNX reduces in the type of the result, and has no reductions of the narrow integers. The
/// largest or smallest of no elements depends on the type, so those keep the input's if they can.
DType working_type(std::string_view op, DType from, DType to) {
  const bool picks = op == "ReduceMax" || op == "ReduceMin";
  const bool has_from = is_floating(from) || size_of(from) >= 4 || (picks && size_of(from) == 1);
  if (has_from && (from == to || picks)) return from;
  if (!is_floating(from) && !is_floating(to)) return DType::int64;
  const bool fits_single = from == DType::float32 || size_of(from) <= 2;
  return fits_single && to != DType::float64 ? DType::float32 : DType::float64;
}

OnnxValue axes_input(OnnxWriter& out, const ReduceOptions& options) {
  if (out.input_count() == 1 || options.exclude) {
    return options.axes.empty() ? OnnxValue{} : out.integers(options.axes);
  }
  const Symbol& axes = out.source(1);
  const Symbol wide = as_type(axes, DType::int64);
  return out.write(axes.shape().rank() == 1 ? wide : reshape(wide, {-1}));
}

OnnxValue save_reduction(OnnxWriter& out, const char* op, const Symbol& x) {
  ReduceOptions options = out.options<ReduceOptions>();
  if (options.exclude) {
    options = fixed_options(out);
    options.axes = axes_that_are(true, options, x.shape());
    options.noop_with_empty_axes = true;
  }
  OnnxSettings settings{{"keepdims", options.keepdims}};
  if (options.noop_with_empty_axes) settings.emplace_back("noop_with_empty_axes", 1);
  const DType working = working_type(op, x.dtype(), out.result().dtype());
  const OnnxValue values = out.write(as_type(x, working));
  return as_result(out, out.add(op, {values, axes_input(out, options)}, settings), working);
}

OnnxValue save_skipping_nan(OnnxWriter& out, const char* op, int neutral) {
  const Symbol& x = out.source(0);
  return save_reduction(out, op, is_floating(x.dtype()) ? where(is_nan(x), neutral, x) : x);
}

/// ONNX searches one axis, so the reduced axes go last and become one.
Symbol position_over_joined_axes(const char* op, const Symbol& x, const ReduceOptions& options) {
  const Dims reduced = axes_that_are(true, options, x.shape());
  Dims order = axes_that_are(false, options, x.shape());
  Dims joined = Dims::filled(order.size(), 0);
  joined.push_back(-1);
  for (const std::int64_t axis : reduced) order.push_back(axis);
  const ReduceOptions last{
      .axes = {-1}, .out_dtype = options.out_dtype, .select_last_index = options.select_last_index};
  const Symbol moved = std::ranges::is_sorted(order) ? x : transpose(x, order);
  const Symbol found = call_op(op, last, reshape(moved, joined));
  return options.keepdims && !reduced.empty() ? unsqueeze(found, reduced) : found;
}

OnnxValue save_position(OnnxWriter& out, const char* op) {
  const ReduceOptions options = fixed_options(out);
  const Symbol& x = out.source(0);
  if (options.axes.size() != 1 || options.exclude) {
    return out.write(position_over_joined_axes(op, x, options));
  }
  const OnnxValue found =
      out.add(op, {out.write(x.dtype() == DType::boolean ? cast(x, DType::uint8) : x)},
              {{"axis", options.axes[0]},
               {"keepdims", options.keepdims},
               {"select_last_index", options.select_last_index}});
  return as_result(out, found, DType::int64);
}

/// Reduces `x` to the shape of the node's last input.
OnnxValue save_to_shape(OnnxWriter& out, const char* op, const Symbol& x) {
  const Symbol& like = out.source(out.input_count() - 1);
  const Shape& target = like.shape();
  if (!x.shape().has_rank() || !target.has_rank()) {
    fail("ONNX needs the ranks of {} and {}", x.shape(), target);
  }
  ReduceOptions options{.keepdims = true, .noop_with_empty_axes = true};
  const int added = x.shape().rank() - target.rank();
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    const Dim size = axis < added ? Dim(1) : target[axis - added];
    if (size == Dim(1)) {
      options.axes.push_back(axis);
    } else if (!size.is_known() && (size.name().empty() || size != x.shape()[axis])) {
      fail("ONNX needs to know which axes go from {} to {}", x.shape(), target);
    }
  }
  return out.write(reshape_like(call_op(op, options, x), like));
}

OnnxValue save_fused(OnnxWriter& out) {
  // In the order of Reduction.
  constexpr const char* reductions[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax",
                                        "ReduceMin"};
  const auto& options = out.options<FusedReduceOptions>();
  const auto operand = [&](int index) { return cast_like(out.source(index), out.result()); };
  const Symbol second =
      options.inner ? reduce::apply_unfused(*options.inner, operand(1), operand(2)) : operand(1);
  return save_to_shape(out, reductions[static_cast<std::size_t>(options.reduction)],
                       reduce::apply_unfused(options.outer, out.source(0), second));
}

}  // namespace

void add_reduce_exports(OnnxTable& table) {
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin",
                         "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"}) {
    table.add_export(op, [op](OnnxWriter& out) { return save_reduction(out, op, out.source(0)); });
  }
  table.add_export("ReduceNanSum",
                   [](OnnxWriter& out) { return save_skipping_nan(out, "ReduceSum", 0); });
  table.add_export("ReduceNanProd",
                   [](OnnxWriter& out) { return save_skipping_nan(out, "ReduceProd", 1); });
  for (const char* op : {"ArgMax", "ArgMin"}) {
    table.add_export(op, [op](OnnxWriter& out) { return save_position(out, op); });
  }
  table.add_export("SumTo",
                   [](OnnxWriter& out) { return save_to_shape(out, "ReduceSum", out.source(0)); });
  table.add_export("FusedReduce", save_fused);
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    table.add_export(op, [op](OnnxWriter& out) {
      return out.add(op, out.inputs(), {{"axis", out.options<SoftmaxOptions>().axis}});
    });
  }
}

}  // namespace tarn
