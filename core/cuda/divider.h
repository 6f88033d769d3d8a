#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

namespace tarn::gpu {

/// The upper half of the product of two unsigned numbers.
template <class Word>
__device__ Word high_product(Word a, Word b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Word) == 4) {
    return __umulhi(a, b);
  } else {
    return __umul64hi(a, b);
  }
#else
  return static_cast<Word>((static_cast<unsigned __int128>(a) * b) >> (8 * sizeof(Word)));
#endif
}

template <class Index>
struct Division {
  Index quotient;
  Index remainder;
};

/// Divides by a number that the host knows with a multiply, an add and a shift, because a GPU has
/// no instruction for it. `Index` has 32 or 64 bits, and dividends must leave its top bit clear.
template <class Index>
class Divider {
 public:
  Divider() = default;

  /// Granlund and Montgomery's round-up method. A divisor below 1 is taken as 1.
  explicit Divider(std::int64_t divisor) : divisor_(static_cast<Index>(divisor < 1 ? 1 : divisor)) {
    const auto wide = static_cast<unsigned __int128>(divisor_);
    const unsigned __int128 one = 1;
    while (one << shift_ < wide) ++shift_;
    multiplier_ = static_cast<Word>((((one << shift_) - wide) << (8 * sizeof(Word))) / wide + 1);
  }

  __host__ __device__ Index divisor() const { return divisor_; }

  __device__ Index quotient(Index dividend) const {
    const auto word = static_cast<Word>(dividend);
    return static_cast<Index>((high_product(word, multiplier_) + word) >> shift_);
  }

  __device__ Division<Index> divide(Index dividend) const {
    const Index whole = quotient(dividend);
    return {whole, dividend - whole * divisor_};
  }

 private:
  using Word = std::make_unsigned_t<Index>;

  Index divisor_ = 1;
  Word multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace tarn::gpu
