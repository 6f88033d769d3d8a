#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"

namespace tarn::shapes {

/// Gather and GatherBackward on every device: x is [outer, rows, inner], and y is
/// [outer, count, inner].
struct GatherPlan {
  explicit GatherPlan(const KernelSpec& spec);

  TARN_HOST_DEVICE std::int64_t index(const void* indices, std::int64_t position) const {
    return has_wide_indices ? static_cast<const std::int64_t*>(indices)[position]
                            : static_cast<const std::int32_t*>(indices)[position];
  }
  TARN_HOST_DEVICE bool is_in_range(std::int64_t index) const {
    return index >= -rows && index < rows;
  }
  TARN_HOST_DEVICE std::int64_t row_of(std::int64_t index) const {
    return index < 0 ? index + rows : index;
  }
  std::int64_t row_bytes() const { return inner * static_cast<std::int64_t>(size_of(dtype)); }
  /// For Kernel::explain_failure.
  std::function<std::string(std::int64_t)> explain_bad_index() const;

  std::int64_t outer;
  std::int64_t rows;
  std::int64_t inner;
  std::int64_t count;
  DType dtype;
  bool has_wide_indices;
  bool adds;
};

}  // namespace tarn::shapes
