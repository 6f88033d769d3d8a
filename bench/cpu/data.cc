#include "bench/cpu/data.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <random>
#include <span>

namespace tarn::bench {
namespace {

/// Too long for a branch predictor to learn, and prime, so that no rows or planes repeat in step.
constexpr std::int64_t pattern_size = 1'048'573;

template <class T>
void fill_randomly(std::span<T> values) {
  std::mt19937 engine;
  for (T& value : values) {
    const auto bits = static_cast<std::int32_t>(engine());
    if constexpr (is_floating(dtype_of<T>)) {
      // They stay clear of zero, to serve as divisors too.
      const float fraction = static_cast<float>(bits) * 0x1p-31F;
      value = T(fraction + std::copysign(0.125F, fraction));
    } else {
      value = static_cast<T>(bits);
    }
  }
}

const Tensor& pattern_of(DType dtype) {
  static std::map<DType, Tensor> patterns;
  Tensor& pattern = patterns[dtype];
  if (!pattern.defined()) {
    pattern = Tensor::empty({pattern_size}, dtype);
    visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
      fill_randomly(std::span(pattern.data<T>(), pattern_size));
    });
  }
  return pattern;
}

/// Wide enough for the peers, which sum in one long chain or in the narrow type itself.
float relative_tolerance(DType dtype) {
  if (dtype == DType::bfloat16) return 4e-2F;
  return dtype == DType::float16 ? 5e-3F : 2e-4F;
}

/// The scale of a result, against which a cell near zero is judged.
template <class T>
float typical_magnitude(std::span<const T> values) {
  const auto sample = values.first(std::min<std::size_t>(values.size(), 1 << 16));
  float squares = 0;
  for (const T value : sample) squares += static_cast<float>(value) * static_cast<float>(value);
  return std::sqrt(squares / static_cast<float>(sample.size()));
}

template <class T>
bool all_close(std::span<const T> a, const T* b) {
  constexpr bool floating = is_floating(dtype_of<T>);
  const float relative = floating ? relative_tolerance(dtype_of<T>) : 0;
  // Integer averages are rounded in different ways.
  const float absolute = floating ? relative * typical_magnitude(a) : 1;
  bool close = true;
  for (const T cell : a) {
    const auto value = static_cast<float>(cell);
    close &= std::abs(value - static_cast<float>(*b++)) <= absolute + relative * std::abs(value);
  }
  return close;
}

}  // namespace

void clear_tail(const Tensor& tensor) {
  if (!tensor.layout().is_blocked()) return;
  const auto block = static_cast<std::size_t>(tensor.layout().block_of('C'));
  const std::size_t used = static_cast<std::size_t>(tensor.type().logical_shape()[1]) % block;
  if (used == 0) return;
  const std::size_t lane = size_of(tensor.dtype());
  const std::size_t image = tensor.bytes() / static_cast<std::size_t>(tensor.shape()[0]);
  const std::size_t one_block = image / static_cast<std::size_t>(tensor.shape()[1]);
  auto* const bytes = static_cast<std::byte*>(tensor.raw_data());
  for (std::size_t end = image; end <= tensor.bytes(); end += image) {
    for (std::size_t cell = end - one_block; cell < end; cell += block * lane) {
      std::memset(bytes + cell + used * lane, 0, (block - used) * lane);
    }
  }
}

Tensor random_tensor(const TensorType& type, std::size_t series) {
  const Tensor& pattern = pattern_of(type.dtype);
  Tensor tensor = Tensor::empty(type);
  std::size_t from = series * 100'003 * size_of(type.dtype) % pattern.bytes();
  for (std::size_t done = 0; done < tensor.bytes(); from = 0) {
    const std::size_t bytes = std::min(pattern.bytes() - from, tensor.bytes() - done);
    std::memcpy(static_cast<std::byte*>(tensor.raw_data()) + done,
                static_cast<const std::byte*>(pattern.raw_data()) + from, bytes);
    done += bytes;
  }
  clear_tail(tensor);
  return tensor;
}

Tensor poisoned_tensor(const TensorType& type) {
  Tensor tensor = Tensor::empty(type);
  std::memset(tensor.raw_data(), 0xFF, tensor.bytes());
  return tensor;
}

bool agree(const Tensor& a, const Tensor& b) {
  if (std::memcmp(a.raw_data(), b.raw_data(), a.bytes()) == 0) return true;
  return visit_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    return all_close<T>({a.data<T>(), static_cast<std::size_t>(a.size())}, b.data<T>());
  });
}

}  // namespace tarn::bench
