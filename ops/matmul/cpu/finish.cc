#include "ops/matmul/cpu/finish.h"

#include <cmath>

#include "ops/elementwise/inspect.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/shape.h"

namespace tarn::cpu {
namespace {

using elementwise::Function;
using elementwise::UnaryOp;

bool absorb_term(Finish& finish, const Symbol& term, const Symbol& product) {
  if (!finish.activation.is_identity()) return false;
  if (const auto bias = along_axis(term, product, product.shape().rank() - 1)) {
    finish.bias = is_present(finish.bias) ? finish.bias + *bias : *bias;
    return true;
  }
  if (is_present(finish.residual) || term.shape().sizes() != product.shape().sizes()) return false;
  finish.residual = term;
  return true;
}

bool absorb_clip(Activation& activation, const RewriteContext& reader) {
  const std::optional<double> low = elementwise::fixed_number(reader, reader.input(1));
  const std::optional<double> high = elementwise::fixed_number(reader, reader.input(2));
  if (!low || !high || std::isnan(*low) || std::isnan(*high)) return false;
  activation = {static_cast<float>(*low), static_cast<float>(*high)};
  return true;
}

}  // namespace

Symbol absent() { return Tensor::empty(TensorType{{0}}); }

bool is_present(const Symbol& input) { return input.shape().sizes().product() > 0; }

std::optional<Symbol> along_axis(const Symbol& operand, const Symbol& like, int axis) {
  const Dims shape = operand.shape().sizes();
  const Dims wanted{like.shape()[axis].size()};
  const int own_axis = axis - like.shape().rank() + shape.size();
  if (shape.size() > like.shape().rank()) return std::nullopt;
  if (shape.product() == 1) return broadcast_to(reshape(operand, {1}), wanted);
  if (own_axis < 0 || shape[own_axis] != wanted[0] || shape.product() != wanted[0]) return {};
  return reshape(operand, wanted);
}

bool is_cpu_float32(const Symbol& result, Device device) {
  return device.is_cpu() && result.dtype() == DType::float32 && is_present(result);
}

bool Finish::absorb(const RewriteContext& reader, std::size_t input) {
  const Symbol& product = reader.input(input);
  const std::optional<elementwise::Plan> plan = elementwise::plan_behind(reader.result);
  if (!plan || !plan->is_all(DType::float32) || activation.formula) return false;
  if (reader.result.shape().sizes() != product.shape().sizes()) return false;
  const Function function = plan->formula.function;
  if (function == Function(BinaryOp::add))
    return absorb_term(*this, reader.input(1 - input), product);
  if (input != 0) return false;
  if (function == Function(elementwise::TernaryOp::clip)) {
    return activation.is_identity() && absorb_clip(activation, reader);
  }
  if (function == Function(UnaryOp::relu) && activation.is_identity()) {
    activation.low = 0;
  } else if (std::holds_alternative<UnaryOp>(function)) {
    activation.formula = plan->formula;
  } else {
    return false;
  }
  return true;
}

}  // namespace tarn::cpu
