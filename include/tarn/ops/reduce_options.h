#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tarn/core/dims.h"
#include "tarn/core/dtype.h"
#include "tarn/ops/binary_op.h"

namespace tarn {

enum class Reduction : std::uint8_t {
  sum,
  mean,
  prod,
  max,
  min,
  nansum,
  nanprod,
  l1,
  l2,
  sum_square,
  logsumexp,
  argmax,
  argmin,
};

std::span<const std::string_view> enum_names(Reduction);

struct ReduceOptions {
  /// In memory order; negative ones count from the end. None means all.
  Dims axes{};
  /// Keeps each reduced axis, with size 1.
  bool keepdims = false;
  /// Reduces the axes that are not listed.
  bool exclude = false;
  /// The default is the input's type, and int64 for `argmax` and `argmin`.
  std::optional<DType> out_dtype{};
  /// With no axes listed, reduces none instead of all.
  bool noop_with_empty_axes = false;
  /// Makes `argmax` and `argmin` give the last extreme instead of the first.
  bool select_last_index = false;

  bool operator==(const ReduceOptions&) const = default;
};

struct FusedReduceOptions {
  /// `sum`, `mean`, `prod`, `max` or `min`.
  Reduction reduction = Reduction::sum;
  BinaryOp outer = BinaryOp::mul;
  /// Joins `lhs` and `rhs`. Given if and only if there is an `rhs`.
  std::optional<BinaryOp> inner{};
};

}  // namespace tarn
