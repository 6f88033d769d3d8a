#pragma once

// Naive references, which share no code with the kernels.

#include <string>
#include <vector>

#include "tarn/graph/attributes.h"
#include "tests/support/tensors.h"

namespace tarn::test {

/// Holds every element of every type exactly, where the processor has it. A double otherwise.
using Wide = long double;

std::vector<Wide> wide_values(const Tensor& tensor);

/// Rounds to a floating-point type, and wraps into an integer one.
Tensor tensor_from(const TensorType& type, const std::vector<Wide>& values);

/// The elements of `tensor`, repeated to fill `shape`.
std::vector<Wide> repeated(const Tensor& tensor, const Dims& shape);

/// A registered operator of two inputs, on values that have the type `dtype`.
Wide binary_reference(const std::string& op, DType dtype, Wide a, Wide b);

struct UnaryCase {
  std::string op;
  Wide (*reference)(Wide);
  /// The bound on the error, in units in the last place.
  double ulps;
  TextAttributes attributes{};
};

const std::vector<UnaryCase>& unary_cases();

/// Values of every magnitude and both signs, with many between -8 and 8, and the special ones.
Tensor sweep(DType dtype, int count, Random& random);

/// Empty if every element is within `ulps` of what is wanted, and otherwise names the worst.
/// NaN only matches NaN. Integers and bool must be equal.
std::string mismatch(const Tensor& got, const std::vector<Wide>& wanted, double ulps,
                     const std::vector<Wide>& arguments = {});

}  // namespace tarn::test
