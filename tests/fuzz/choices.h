#pragma once

// What the mutators choose from.

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>

/// libFuzzer's own mutation of bytes.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace tarn::fuzz {

class Choices {
 public:
  explicit Choices(unsigned seed) : state_(seed) {}

  /// From 0 up to, but not including, `count`.
  template <class Integer>
  Integer below(Integer count) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<Integer>((state_ >> 32) % static_cast<std::uint64_t>(count));
  }
  bool one_in(int count) { return below(count) == 0; }
  const auto& of(const auto& list) { return list[below(std::size(list))]; }

  std::int64_t integer() {
    if (one_in(2)) return of(std::array{-2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 8, 17, 33});
    return large();
  }

  /// Near a power of two at which some arithmetic overflows. It is often the one before, so that
  /// options can make up for each other, as pads do for a dilation.
  std::int64_t large() {
    if (last_large_ != 0 && one_in(2)) return last_large_;
    const int bits = of(std::array{7, 8, 12, 16, 20, 28, 30, 31, 32, 40, 55, 56, 61, 62, 63, 63});
    const std::uint64_t size = (std::uint64_t{1} << bits) + below(3U) - 1;
    return last_large_ = static_cast<std::int64_t>(one_in(5) ? -size : size);
  }

  double number() {
    using Limits = std::numeric_limits<double>;
    if (one_in(2)) return static_cast<double>(integer());
    return of(std::array{0.5, -0.5, 0.7, 1.5, 1e-9, 1e-40, 3e38, Limits::max(), Limits::infinity(),
                         -Limits::infinity(), Limits::quiet_NaN()});
  }

 private:
  std::uint64_t state_;
  std::int64_t last_large_ = 0;
};

}  // namespace tarn::fuzz
