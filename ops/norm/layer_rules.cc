// Finds layer norms that exporters spell out, as all did before ONNX had the operator.

#include "ops/norm/layer_rules.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/inspect.h"
#include "ops/norm/plan.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/shape.h"

namespace tarn::norms {
namespace {

using elementwise::computes;
using elementwise::fixed_number;

const Symbol& operand(const Symbol& value, std::size_t index) { return value.node().inputs[index]; }

/// The first axis, if `value` is a mean over the last axes of its input that keeps them.
std::optional<int> first_axis_of_mean(const Symbol& value) {
  if (value.node().op != &default_registry().at("ReduceMean")) return std::nullopt;
  const Dims before = operand(value, 0).shape().sizes();
  const Dims after = value.shape().sizes();
  if (after.size() != before.size() || after == before) return std::nullopt;
  const auto first = static_cast<int>(std::ranges::mismatch(before, after).in1 - before.begin());
  if (after.slice(first, after.size()).product() != 1) return std::nullopt;
  return first;
}

/// Whether `value` is `x` less its mean over the axes from `axis` on.
bool is_centred(const Symbol& value, const Symbol& x, int axis) {
  return computes(value, BinaryOp::sub) && operand(value, 0).is(x) &&
         first_axis_of_mean(operand(value, 1)) == axis && operand(operand(value, 1), 0).is(x);
}

bool is_square(const RewriteContext& context, const Symbol& value) {
  if (computes(value, BinaryOp::mul)) return operand(value, 0).is(operand(value, 1));
  return computes(value, BinaryOp::power) && fixed_number(context, operand(value, 1)) == 2;
}

}  // namespace

std::vector<Symbol> find_layer_norm(const RewriteContext& context) {
  const Symbol& centred = context.input(0);
  const Symbol& deviation = context.input(1);
  if (!computes(centred, BinaryOp::sub) || !computes(deviation, elementwise::UnaryOp::sqrt))
    return {};
  // A backward pass reads the steps, so they would all be computed anyway.
  if (context.readers(deviation) != 1 || !computes(operand(deviation, 0), BinaryOp::add)) return {};
  const Symbol& x = operand(centred, 0);
  const Symbol& variance = operand(operand(deviation, 0), 0);
  const std::optional<double> epsilon = fixed_number(context, operand(operand(deviation, 0), 1));
  const std::optional<int> axis = first_axis_of_mean(variance);
  if (!axis || !epsilon || !std::isfinite(*epsilon) || *epsilon < 0) return {};
  const Symbol& squares = operand(variance, 0);
  if (!is_square(context, squares) || !is_centred(operand(squares, 0), x, *axis) ||
      !is_centred(centred, x, *axis) || x.shape() != context.result.shape() ||
      squares.shape() != x.shape() || x.shape().layout().is_blocked()) {
    return {};
  }
  const Dims shape = x.shape().sizes();
  const Symbol zeros = Tensor::zeros(shape.slice(*axis, shape.size()), x.dtype());
  return {layer_norm(x, zeros + 1, zeros, {*axis, *epsilon})};
}

std::vector<Symbol> absorb_scale_or_bias(const RewriteContext& reader, std::size_t input) {
  const Symbol& y = reader.input(input);
  const bool scales = computes(reader.result, BinaryOp::mul);
  if (y.index() != 0 || (!scales && !computes(reader.result, BinaryOp::add))) return {};
  if (reader.readers(y.sibling(1)) + reader.readers(y.sibling(2)) > 0) return {};
  const Symbol& scale = operand(y, scale_input);
  const Symbol& bias = operand(y, bias_input);
  const Symbol& other = reader.input(1 - input);
  if (!reader.is_fixed(scale) || !reader.is_fixed(bias) || !reader.is_fixed(other)) return {};

  // It must have one number for each of the scale's, and no more.
  const Dims shape = scale.shape().sizes();
  const Dims given = other.shape().sizes();
  if (reader.result.shape() != y.shape() || given.size() < shape.size() ||
      given.product() != shape.product() ||
      given.slice(given.size() - shape.size(), given.size()) != shape) {
    return {};
  }
  const Symbol each = reshape(other, shape);
  return {layer_norm(operand(y, x_input), scales ? scale * each : scale,
                     scales ? bias * each : bias + each,
                     std::any_cast<LayerNormOptions>(y.node().attributes))};
}

}  // namespace tarn::norms
