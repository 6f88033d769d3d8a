#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tarn {

/// The functions of two elements, a and b, that broadcast operators and the fused reduce apply.
/// Comparisons and logical functions give 1 or 0.
enum class BinaryOp : std::uint8_t {
  add,
  sub,
  mul,
  div,
  mod,   ///< has the sign of b, as in Python
  fmod,  ///< has the sign of a, as in C
  power,
  maximum,
  minimum,
  hypot,
  prelu,  ///< a, times b if a is negative
  equal,
  not_equal,
  greater,
  greater_equal,
  less,
  less_equal,
  logical_and,
  logical_or,
  logical_xor,
  masked_mul,  ///< a * b, but 0 where b is 0, even if a is not finite

  // Partial derivatives, for gradients.
  div_by_b,
  mod_by_b,
  fmod_by_b,
  power_by_a,
  power_by_b,
  maximum_by_a,  ///< one half at a tie; also the derivative of minimum by b
  hypot_by_a,
  prelu_by_a,
  prelu_by_b,
};

std::span<const std::string_view> enum_names(BinaryOp);

}  // namespace tarn
