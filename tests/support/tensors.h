#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "tarn/core/tensor.h"

namespace tarn::test {

using Random = std::mt19937_64;

/// Uniform over `least` to `most`, both included.
std::int64_t draw(Random& random, std::int64_t least, std::int64_t most);

template <class List>
auto pick(Random& random, const List& choices) {
  return std::data(choices)[draw(random, 0, std::ssize(choices) - 1)];
}

/// A host tensor of any type, with each value converted by a C++ cast.
Tensor tensor_of(const TensorType& type, const std::vector<double>& values);

/// A host tensor whose elements are uniform in [least, most), cast to its type.
Tensor random_tensor(Random& random, const TensorType& type, double least = -1, double most = 1);

bool same_bits(const Tensor& a, const Tensor& b);

/// A tensor between two runs of guard bytes, at an address that is only element-aligned.
/// Under AddressSanitizer, reading a guard on the host is an error too.
class Guarded {
 public:
  /// Every byte starts as 0xFF, which is NaN in the floating-point types.
  explicit Guarded(const TensorType& type, Device device = {});
  explicit Guarded(const Tensor& contents, Device device = {});
  Guarded(const Guarded&) = delete;
  /// Fails the test if a guard byte has changed.
  ~Guarded();

  const Tensor& tensor() const { return tensor_; }
  operator const Tensor&() const { return tensor_; }

 private:
  Tensor memory_;
  Tensor tensor_;
};

}  // namespace tarn::test
