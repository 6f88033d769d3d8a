// The MatMul operator and its two backward operators: inference, layouts and gradient.

#include "core/fail.h"
#include "ops/backward_inference.h"
#include "ops/families.h"
#include "ops/matmul/cpu/fusion.h"
#include "ops/matmul/cpu/kernels.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"
#include "tarn/ops/registry.h"

namespace tarn {
namespace {

using matmul_plan::Pass;

/// The operands are the last two inputs in every pass.
ValueType product_type(const InferContext& context) {
  const ValueType& left = context.inputs.last(2)[0];
  const ValueType& right = context.inputs.back();
  if (left.dtype != right.dtype) {
    fail("cannot multiply {} by {}: cast one to the other's element type", left, right);
  }
  return {matmul_plan::output_shape(context.options<MatMulOptions>(), left.shape, right.shape),
          left.dtype};
}

std::vector<Shape> infer_shape(const InferContext& context) {
  return {product_type(context).shape};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  const auto backward = [&](const char* op) {
    return call_op(op, context.options<MatMulOptions>(), context.dy(), context.input(0),
                   context.input(1));
  };
  return {backward("MatMulBackwardLeft"), backward("MatMulBackwardRight")};
}

/// An operand that lies with its columns innermost is read as it is, by turning its flag.
Arranged operand_in_place(const LayoutContext& context, std::size_t index, bool& is_transposed) {
  const AxisOrder& present = context.present(index).order;
  const int rank = present.rank();
  Dims axes = AxisOrder::plain(rank).axes();
  if (rank > 1 && present[rank - 1] == rank - 2) {
    std::swap(axes[rank - 1], axes[rank - 2]);
    is_transposed = !is_transposed;
  }
  return {context.input(index, AxisOrder(axes)), AxisOrder(axes)};
}

std::vector<Arranged> choose_layout(Pass pass, const LayoutContext& context) {
  MatMulOptions options = context.options<MatMulOptions>();
  std::vector<Symbol> inputs;
  if (pass != Pass::forward) inputs.push_back(context.input(0));
  const Arranged left = operand_in_place(context, inputs.size(), options.transpose_a);
  const Arranged right = operand_in_place(context, inputs.size() + 1, options.transpose_b);
  inputs.insert(inputs.end(), {left.memory, right.memory});
  const Symbol result = make_node(*context.node().op, options, std::move(inputs));
  if (pass == Pass::forward) return {{result, AxisOrder::plain(result.shape().rank())}};
  return {{result, pass == Pass::left_gradient ? left.order : right.order}};
}

Op& add_op(Registry& registry, const char* name, const char* summary, Pass pass) {
  return registry.add(name, summary)
      .inputs(pass == Pass::forward ? 2 : 3)
      .dtypes(floating_dtypes)
      .options<MatMulOptions>({{"transpose_a", &MatMulOptions::transpose_a},
                               {"transpose_b", &MatMulOptions::transpose_b}})
      .set<FCorrectLayout>(
          [pass](const LayoutContext& context) { return choose_layout(pass, context); })
      .set<FCompute<Cpu>>(
          [pass](const KernelSpec& spec) { return cpu::prepare_matmul(pass, spec); });
}

}  // namespace

void register_matmul(Registry& registry) {
  cpu::add_matmul_rules(add_op(registry, "MatMul",
                               "The matrix product, with batch axes that broadcast", Pass::forward)
                            .set<FInferShape>(infer_shape)
                            .set<FWidens>({.leads = true})
                            .set<FGradient>(gradient));
  infer_as_gradient_of(
      add_op(registry, "MatMulBackwardLeft",
             "The gradient of MatMul's left operand, from (dy, left, right)", Pass::left_gradient),
      1, product_type);
  infer_as_gradient_of(add_op(registry, "MatMulBackwardRight",
                              "The gradient of MatMul's right operand, from (dy, left, right)",
                              Pass::right_gradient),
                       2, product_type);
}

}  // namespace tarn
