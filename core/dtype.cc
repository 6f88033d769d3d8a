#include "tarn/core/dtype.h"

#include <Eigen/Core>
#include <bit>

namespace tarn {

float16::float16(float value) : bits(std::bit_cast<std::uint16_t>(Eigen::half(value))) {}

float16::operator float() const { return Eigen::numext::bit_cast<Eigen::half>(bits); }

bfloat16::bfloat16(float value) : bits(std::bit_cast<std::uint16_t>(Eigen::bfloat16(value))) {}

bfloat16::operator float() const { return Eigen::numext::bit_cast<Eigen::bfloat16>(bits); }

std::span<const std::string_view> enum_names(DType) {
  static constexpr std::array<std::string_view, all_dtypes.size()> names{
      "float32", "float64", "float16", "bfloat16", "int8",   "int16", "int32",
      "int64",   "uint8",   "uint16",  "uint32",   "uint64", "bool"};
  return names;
}

std::string to_string(DType dtype) {
  return std::string(enum_names(dtype)[static_cast<std::size_t>(dtype)]);
}

}  // namespace tarn
