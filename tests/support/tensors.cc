#include "tests/support/tensors.h"

#include <gtest/gtest.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace tarn::test {
namespace {

constexpr std::uint8_t guard_byte = 0xFF;

/// One element more than a multiple of every vector's size.
std::size_t guard_size(DType dtype) { return 256 + size_of(dtype); }

}  // namespace

std::int64_t draw(Random& random, std::int64_t least, std::int64_t most) {
  return std::uniform_int_distribution(least, most)(random);
}

Tensor tensor_of(const TensorType& type, const std::vector<double>& values) {
  if (std::ssize(values) != type.size()) fail("{} cannot hold {} values", type, values.size());
  const Tensor tensor = Tensor::empty(type);
  visit_dtype(type.dtype, [&]<class T>(std::type_identity<T>) {
    std::ranges::transform(values, tensor.data<T>(), [](double value) { return T(value); });
  });
  return tensor;
}

Tensor random_tensor(Random& random, const TensorType& type, double least, double most) {
  std::uniform_real_distribution distribution(least, most);
  std::vector<double> values(static_cast<std::size_t>(type.size()));
  for (double& value : values) value = distribution(random);
  return tensor_of(type, values);
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) return false;
  return a.size() == 0 || std::memcmp(a.to(Device::cpu()).raw_data(),
                                      b.to(Device::cpu()).raw_data(), a.bytes()) == 0;
}

Guarded::Guarded(const TensorType& type, Device device) {
  const std::size_t guard = guard_size(type.dtype);
  const std::vector<std::uint8_t> bytes(type.bytes() + 2 * guard, guard_byte);
  memory_ = Tensor::from({std::ssize(bytes)}, bytes).to(device);
  std::uint8_t* const first = memory_.data<std::uint8_t>();
  tensor_ = Tensor::view(first + guard, type, device, std::make_shared<Tensor>(memory_));
  // The stand-in for a GPU hides its memory from the host. Opened, it keeps the poison of the
  // guards.
  ASAN_UNPOISON_MEMORY_REGION(first, bytes.size());
  ASAN_POISON_MEMORY_REGION(first, guard);
  ASAN_POISON_MEMORY_REGION(first + guard + type.bytes(), guard);
}

Guarded::Guarded(const Tensor& contents, Device device) : Guarded(contents.type(), device) {
  tensor_.copy_from(contents);
}

Guarded::~Guarded() {
  ASAN_UNPOISON_MEMORY_REGION(memory_.raw_data(), memory_.bytes());
  const std::size_t guard = guard_size(tensor_.dtype());
  for (const std::size_t offset : {std::size_t{0}, guard + tensor_.bytes()}) {
    const auto bytes = Tensor::view(memory_.data<std::uint8_t>() + offset,
                                    {static_cast<std::int64_t>(guard)}, {}, memory_.device())
                           .to_vector<std::uint8_t>();
    EXPECT_EQ(std::ranges::count(bytes, guard_byte), std::ssize(bytes))
        << "a write " << (offset == 0 ? "before" : "after") << " " << to_string(tensor_.type());
  }
}

}  // namespace tarn::test
