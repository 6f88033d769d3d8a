#include "tarn/ops/reduce.h"

#include "io/onnx/ops/families.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// The opsets in which the axes became an input.
constexpr int sum_takes_axes = 13;
constexpr int others_take_axes = 18;

Symbol load_reduction(OnnxNode& node, const char* op, int takes_axes_since,
                      std::optional<DType> out_dtype = {}) {
  ReduceOptions options{.keepdims = node.get("keepdims", true), .out_dtype = out_dtype};
  const Symbol x = node.input(0);
  if (node.opset() < takes_axes_since) {
    options.axes = node.get<Dims>("axes", {});
    return call_op(op, options, x);
  }
  options.noop_with_empty_axes = node.get("noop_with_empty_axes", false);
  const Symbol axes = node.optional_input(1);
  return axes.defined() ? call_op(op, options, x, axes) : call_op(op, options, x);
}

/// The sum is kept in floating point, and wider than a half, which it could overflow.
Symbol load_log_sum(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const DType wide =
      is_floating(dtype) && dtype != DType::float64 ? DType::float32 : DType::float64;
  return cast(log(load_reduction(node, "ReduceSum", others_take_axes, wide)), dtype);
}

Symbol load_position(OnnxNode& node, const char* op) {
  const ReduceOptions options{
      .axes = {node.get<std::int64_t>("axis", 0)},
      .keepdims = node.get("keepdims", true),
      .select_last_index = node.opset() >= 12 && node.get("select_last_index", false)};
  return call_op(op, options, node.input(0));
}

/// Before opset 13, all axes from `axis` on count as one.
Symbol load_softmax(OnnxNode& node, const char* op) {
  const bool joins_axes = node.opset() < 13;
  const auto axis = node.get<std::int64_t>("axis", joins_axes ? 1 : -1);
  const Symbol x = node.input(0);
  const bool is_last = axis == -1 || (x.shape().has_rank() && axis == x.shape().rank() - 1);
  // This checks the axis in any case: `flatten` would take one past the last.
  Symbol along_axis = call_op(op, SoftmaxOptions{axis}, x);
  if (!joins_axes || is_last) return along_axis;
  return reshape_like(call_op(op, SoftmaxOptions{}, flatten(x, axis)), x);
}

}  // namespace

void add_reduce_rows(OnnxTable& table) {
  add_reduce_exports(table);
  for (const char* op : {"ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1",
                         "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"}) {
    table.add(op, [op](OnnxNode& node) { return load_reduction(node, op, others_take_axes); });
  }
  table.add("ReduceSum",
            [](OnnxNode& node) { return load_reduction(node, "ReduceSum", sum_takes_axes); });
  table.add("ReduceLogSum", load_log_sum);
  for (const char* op : {"ArgMax", "ArgMin"}) {
    table.add(op, [op](OnnxNode& node) { return load_position(node, op); });
  }
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    table.add(op, [op](OnnxNode& node) { return load_softmax(node, op); });
  }
}

}  // namespace tarn
