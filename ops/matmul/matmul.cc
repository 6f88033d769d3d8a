// The MatMul operator and its two backward operators: inference and gradient.

#include "core/fail.h"
#include "ops/backward_inference.h"
#include "ops/families.h"
#include "ops/matmul/cpu/kernels.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/inference.h"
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
  return {matmul_plan::output_shape(left.shape, right.shape), left.dtype};
}

std::vector<Shape> infer_shape(const InferContext& context) {
  return {product_type(context).shape};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  const auto backward = [&](const char* op) {
    return call_op(op, {}, context.dy(), context.input(0), context.input(1));
  };
  return {backward("MatMulBackwardLeft"), backward("MatMulBackwardRight")};
}

Op& add_op(Registry& registry, const char* name, const char* summary, Pass pass) {
  return registry.add(name, summary)
      .inputs(pass == Pass::forward ? 2 : 3)
      .dtypes(floating_dtypes)
      .set<FCompute<Cpu>>(
          [pass](const KernelSpec& spec) { return cpu::prepare_matmul(pass, spec); });
}

}  // namespace

void register_matmul(Registry& registry) {
  add_op(registry, "MatMul", "The matrix product, with batch axes that broadcast", Pass::forward)
      .set<FInferShape>(infer_shape)
      .set<FGradient>(gradient);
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
