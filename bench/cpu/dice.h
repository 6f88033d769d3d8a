#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace tarn::bench {

/// The random choices behind drawn problems. Ranges include both ends.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution(least, most)(engine_);
  }
  /// Every doubling is as likely as every other, so small sizes come up as often as large ones.
  std::int64_t size_between(std::int64_t least, std::int64_t most) {
    std::uniform_real_distribution exponent(std::log(least), std::log(most + 1));
    return std::max(least, static_cast<std::int64_t>(std::exp(exponent(engine_))));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tarn::bench
