#pragma once

// Conv and MatMul are both bilinear: each output is a sum of products of one element of either
// operand. A list of those products is the reference for the operator and for both gradients.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tarn/ops/conv.h"
#include "tarn/ops/matmul.h"
#include "tests/support/tensors.h"

namespace tarn::test {

/// The positions of a problem's three tensors, and of the passes that give each or its gradient.
enum Place : std::size_t { left_operand, right_operand, product };

struct Bilinear {
  using Visit = std::function<void(std::int64_t left, std::int64_t right, std::int64_t product)>;

  std::array<std::string, 3> ops;
  Attributes attributes;
  std::array<Dims, 3> shapes;
  std::function<void(const Visit&)> for_each_product;
};

/// The shapes are those that are multiplied, after any transposition.
Bilinear matmul_problem(const Dims& left, const Dims& right, const MatMulOptions& options = {});
/// `options` has a value for each axis in `stride` and `dilation`, and in the pads if it has any.
Bilinear conv_problem(const Dims& x, const Dims& weights, const ConvOptions& options);

/// From -3 to 3, so that their sums are exact in float32 in any order.
Tensor small_integers(Random& random, const Dims& shape, DType dtype = DType::float32);

Bilinear random_matmul(Random& random);
Bilinear random_conv(Random& random);

/// From the operands and the product's gradient: the operands' gradients and the product.
std::array<std::vector<double>, 3> evaluate(const Bilinear& problem,
                                            const std::array<Tensor, 3>& tensors);

}  // namespace tarn::test
