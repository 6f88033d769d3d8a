#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace tarn {

/// IEEE binary16, for storage. Conversion rounds to nearest, ties to even.
struct float16 {
  float16() = default;
  explicit float16(float value);
  operator float() const;

  std::uint16_t bits;
};

/// The upper half of a float32, for storage. Conversion rounds to nearest, ties to even.
struct bfloat16 {
  bfloat16() = default;
  explicit bfloat16(float value);
  operator float() const;

  std::uint16_t bits;
};

enum class DType : std::uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
};

inline constexpr std::array floating_dtypes{DType::float32, DType::float64, DType::float16,
                                            DType::bfloat16};
inline constexpr std::array all_dtypes{
    DType::float32, DType::float64, DType::float16, DType::bfloat16, DType::int8,
    DType::int16,   DType::int32,   DType::int64,   DType::uint8,    DType::uint16,
    DType::uint32,  DType::uint64,  DType::boolean};

namespace detail {

/// The C++ type of each DType, in the enumeration's order.
using ElementTypes =
    std::tuple<float, double, float16, bfloat16, std::int8_t, std::int16_t, std::int32_t,
               std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, bool>;

template <class T, std::size_t Index = 0>
constexpr std::size_t element_index() {
  if constexpr (Index < all_dtypes.size()) {
    if constexpr (!std::is_same_v<T, std::tuple_element_t<Index, ElementTypes>>) {
      return element_index<T, Index + 1>();
    }
  }
  return Index;
}

}  // namespace detail

/// A C++ type that a Tensor can hold.
template <class T>
concept Element = detail::element_index<std::remove_const_t<T>>() < all_dtypes.size();

template <class T>
concept HalfFloat = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

template <Element T>
inline constexpr DType dtype_of = all_dtypes[detail::element_index<std::remove_const_t<T>>()];

/// Calls `visitor(std::type_identity<T>{})` with the C++ type of `dtype`.
template <std::size_t Index = 0, class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  if constexpr (Index + 1 < all_dtypes.size()) {
    if (dtype != all_dtypes[Index]) return visit_dtype<Index + 1>(dtype, visitor);
  }
  return visitor(std::type_identity<std::tuple_element_t<Index, detail::ElementTypes>>{});
}

constexpr std::size_t size_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) { return sizeof(T); });
}

constexpr bool is_floating(DType dtype) { return dtype <= DType::bfloat16; }
/// Whether it is float16 or bfloat16.
constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
constexpr bool is_integer(DType dtype) { return !is_floating(dtype) && dtype != DType::boolean; }

std::span<const std::string_view> enum_names(DType);
std::string to_string(DType dtype);

}  // namespace tarn
