#include "ops/elementwise/operator.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/elementwise/chain.h"
#include "ops/elementwise/cpu/engine.h"
#include "ops/layout/logical_dim.h"
#include "tarn/graph/rewrite.h"

namespace tarn::elementwise {
namespace {

bool is_one(const Dim& dim) { return dim.size() == 1; }

[[noreturn]] void fail_to_broadcast(std::span<const ValueType> inputs) {
  std::vector<Shape> shapes;
  for (const ValueType& input : inputs) shapes.push_back(input.shape);
  fail("the shapes {} do not broadcast", fmt::join(shapes, " and "));
}

/// Widens `result` to what it and `dim` broadcast to. False if they cannot.
bool merge(Dim& result, const Dim& dim) {
  if (is_one(dim) || dim == result) return true;
  if (is_one(result) || (dim.is_known() && !result.is_known())) {
    result = dim;
  } else if (!result.is_known()) {
    result = Dim();
  }
  return !dim.is_known() || dim == result;
}

/// Repeating a blocked axis would repeat its tail.
void check_blocks_stay(const Shape& blocked, const Shape& result) {
  const Layout& layout = blocked.layout();
  bool stays = result.rank() == blocked.rank();
  for (int axis = 0; stays && axis < layout.rank(); ++axis) {
    const char letter = layout[axis].letter;
    stays = layout.block_of(letter) == 1 ||
            Shape{blocked[axis], layout::logical_dim(blocked, letter)}.may_equal(
                {result[axis], layout::logical_dim(result, letter)});
  }
  if (!stays) {
    fail("cannot broadcast {} to {}: its blocked axes must keep their place and logical size",
         blocked, result);
  }
}

Layout common_layout(std::span<const ValueType> inputs) {
  const Shape* tagged = nullptr;
  for (const ValueType& input : inputs) {
    if (input.shape.layout().empty()) continue;
    if (tagged == nullptr) tagged = &input.shape;
    if (tagged->layout() != input.shape.layout()) {
      fail("the layouts of {} and {} differ; convert one with to_layout", *tagged, input.shape);
    }
  }
  return tagged == nullptr ? Layout() : tagged->layout();
}

}  // namespace

Shape broadcast_shapes(std::span<const ValueType> inputs) {
  if (inputs.size() == 1) return inputs[0].shape;
  const Layout layout = common_layout(inputs);
  int rank = 0;
  for (const ValueType& input : inputs) rank = std::max(rank, input.shape.rank());
  std::vector<Dim> dims(static_cast<std::size_t>(rank), 1);
  for (const ValueType& input : inputs) {
    const Shape& shape = input.shape;
    if (!shape.has_rank()) return Shape::of_unknown_rank();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!merge(dims.data()[rank - shape.rank() + axis], shape[axis])) fail_to_broadcast(inputs);
    }
  }
  Shape result(std::move(dims), layout.rank() == rank ? layout : Layout());
  for (const ValueType& input : inputs) {
    if (input.shape.layout().is_blocked()) check_blocks_stay(input.shape, result);
  }
  return result;
}

DType common_type(const InferContext& context, int first) {
  for (int i = first + 1; i < context.input_count(); ++i) {
    if (context.dtype(i) != context.dtype(first)) {
      fail("the element types {} and {} differ; convert one with cast", context.dtype(first),
           context.dtype(i));
    }
  }
  return context.dtype(first);
}

std::vector<Arranged> follow_largest_input(const LayoutContext& context) {
  return context.throughout(context.leading_order(), context.node().attributes);
}

std::vector<Symbol> skip_if_same_type(const RewriteContext& context) {
  if (context.input(0).type().concrete() != context.result.type().concrete()) return {};
  return {context.input(0)};
}

Op& add_planned_op(Registry& registry, const std::string& name, std::string summary,
                   FPlan::Value plan) {
  return registry.add(name, std::move(summary))
      .set<FCompute<Cpu>>(
          [plan](const KernelSpec& spec) { return cpu::prepare(plan(spec), spec.threads); })
      .set<FPlan>(std::move(plan));
}

Op& add_broadcasting_op(Registry& registry, const std::string& name, std::string summary,
                        int input_count, FPlan::Value plan) {
  FInplaceOption::Value pairs;
  for (int input = 0; input < input_count; ++input) pairs.push_back({input, 0});
  return add_planned_op(registry, name, std::move(summary), std::move(plan))
      .inputs(input_count)
      .set<FInferShape>(
          [](const InferContext& context) { return std::vector{broadcast_shapes(context.inputs)}; })
      .set<FWidens>({})
      .set<FCorrectLayout>(follow_largest_input)
      .set<FFuse>(fuse_chain)
      .set<FAcceptsBlocked>(true)
      .set<FInplaceOption>(pairs);
}

FPlan::Value plan_of(Function function) {
  return [function](const KernelSpec& spec) { return Plan({function}, spec); };
}

std::vector<DType> infer_common_type(const InferContext& context) { return {common_type(context)}; }

std::vector<DType> infer_bool(const InferContext& context) {
  common_type(context);
  return {DType::boolean};
}

}  // namespace tarn::elementwise
