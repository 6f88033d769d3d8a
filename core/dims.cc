#include "tarn/core/dims.h"

#include "core/fail.h"

namespace tarn {

Dims::Dims(std::span<const std::int64_t> values) {
  if (values.size() > max_rank) {
    fail("{} dimensions are more than the limit of {}", values.size(), max_rank);
  }
  std::ranges::copy(values, values_.begin());
  size_ = static_cast<int>(values.size());
}

Dims Dims::filled(int count, std::int64_t value) {
  Dims dims;
  for (int i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

void Dims::push_back(std::int64_t value) {
  if (size_ == max_rank) fail("more dimensions than the limit of {}", max_rank);
  (*this)[size_++] = value;
}

std::int64_t Dims::product() const {
  // Zeros are left out of the check, so that a product over any of the axes fits too.
  std::int64_t product = 1;
  bool has_zero = false;
  for (const std::int64_t value : *this) {
    if (value < 0) fail("shape {} has a negative dimension", *this);
    if (value == 0) {
      has_zero = true;
    } else if (__builtin_mul_overflow(product, value, &product) || product > max_elements) {
      fail("shape {} has too many elements: the limit is 2^56", *this);
    }
  }
  return has_zero ? 0 : product;
}

std::string to_string(const Dims& dims) {
  return fmt::format("({})", fmt::join(dims.begin(), dims.end(), ", "));
}

}  // namespace tarn
