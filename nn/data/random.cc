// SplitMix64. The standard library's distributions and shuffle differ between its makers, so a
// checkpoint could not resume on another machine with those.

#include "nn/data/random.h"

#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/memory_check.h"

namespace tarn::nn {

SampleRandom::result_type SampleRandom::operator()() {
  std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

SampleRandom SampleRandom::fork(std::uint64_t key) const {
  return SampleRandom(SampleRandom(SampleRandom(state_)() + key)());
}

std::int64_t SampleRandom::below(std::int64_t count) {
  if (count < 1) fail("there is no number from 0 to below {}", count);
  const auto product = static_cast<__uint128_t>((*this)()) * static_cast<std::uint64_t>(count);
  return static_cast<std::int64_t>(product >> 64);
}

double SampleRandom::uniform() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }

std::vector<std::int64_t> permutation(std::int64_t count, SampleRandom random) {
  require_memory(static_cast<double>(count) * sizeof(std::int64_t), "the order of the samples");
  std::vector<std::int64_t> order(static_cast<std::size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t left = count; left > 1; --left) {
    std::swap(order.data()[left - 1], order.data()[random.below(left)]);
  }
  return order;
}

}  // namespace tarn::nn
