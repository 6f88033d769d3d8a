#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tarn/core/dims.h"
#include "tarn/core/layout.h"

namespace tarn {

enum class PoolType : std::uint8_t { max, avg, sum, lp };

/// How the output size follows from the input size. docs/pooling.md has the formulas.
enum class PoolConvention : std::uint8_t {
  valid,       ///< only windows that fit in the padded input
  full,        ///< one more window if cells are left over, as in MXNet
  ceil,        ///< as `full`, unless that window starts past the input, as in ONNX and PyTorch
  same,        ///< a window for every `stride` cells of the padded input, as in MXNet
  same_upper,  ///< pads for `ceil(in / stride)` outputs, with the odd cell at the end
  same_lower,  ///< as `same_upper`, with the odd cell at the start
};

std::span<const std::string_view> enum_names(PoolType);
std::span<const std::string_view> enum_names(PoolConvention);

/// Each list has one value for each spatial axis, or is empty for its default.
/// Give exactly one of `kernel`, `global` and `output_size`.
struct PoolOptions {
  PoolType type = PoolType::max;
  Dims kernel{};
  Dims stride{};    ///< 1 by default
  Dims dilation{};  ///< 1 by default
  Dims pad{};       ///< on both sides; or give `pad_begin` and `pad_end`
  Dims pad_begin{};
  Dims pad_end{};  ///< a negative one crops the input
  PoolConvention convention = PoolConvention::valid;
  bool global = false;  ///< one window over all spatial axes
  Dims output_size{};   ///< adaptive windows that give this size
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override{};
  double p = 2;            ///< the exponent of `lp`, at least 1
  bool lp_signed = false;  ///< `lp` without the absolute value, for p of 1, 2 or 3
  /// By default the input's own layout, or channels-first if it has none.
  Layout layout{};
  /// Number the spatial axes of indices with the first running fastest (ONNX's `storage_order`).
  bool column_major_indices = false;

  bool operator==(const PoolOptions&) const = default;
};

}  // namespace tarn
