#pragma once

// The steps before and after a microkernel, for tensors that it cannot read or write as they are.
// They work on tiles that stay in the first-level cache.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ops/elementwise/cpu/pattern.h"
#include "ops/elementwise/plan.h"

namespace tarn::elementwise::cpu {

/// Elements in a tile. One of float32 that needs no conversion may have twice as many.
inline constexpr std::int64_t staged_elements = 1024;

/// Room for one tile of any type, and for a vector that runs past its end.
struct alignas(64) TileBuffer {
  std::byte bytes[(staged_elements + most_lanes) * sizeof(double)];
};

/// Presents an operand's part of each tile as one row of the compute type.
class Feed {
 public:
  /// What a thread last prepared. An operand that repeats from tile to tile is prepared once.
  struct Cache {
    TileBuffer buffer;
    std::int64_t offset = -1;
    std::int64_t size = 0;
  };

  /// `indexed` makes rows for an indexed kernel.
  Feed(const Plan& plan, const Tiling& tiling, int operand, bool indexed);

  RowInput row(const void* tensor, const Tile& tile, Cache& cache) const {
    const std::int64_t offset = tile.offset(operand_);
    const void* data = static_cast<const std::byte*>(tensor) + offset * element_bytes_;
    if (!is_readable(tile) || (pattern_ && pattern_->needs_spreading())) {
      if (cache.offset != offset || cache.size < tile.size()) prepare(data, tile, cache);
      data = cache.buffer.bytes;
    }
    return pattern_ ? pattern_->row(data)
                    : RowInput{.data = data, .repeats = repeats_, .vectors = in_order_.data()};
  }

 private:
  std::int64_t span(std::int64_t steps) const { return inner_span_ + (steps - 1) * step_span_; }
  /// Whether the tensor itself can be read. A pattern's vectors must not run past its end.
  bool is_readable(const Tile& tile) const {
    return is_native_ &&
           (!pattern_ || tile.offset(operand_) + span(tile.steps()) + most_lanes <= operand_size_);
  }
  void prepare(const void* source, const Tile& tile, Cache& cache) const;

  int operand_;
  std::int64_t operand_size_;
  std::int64_t element_bytes_;
  bool is_native_;
  bool repeats_ = false;
  Conversion widen_;
  /// A tile reads `inner_span_` consecutive elements, and `step_span_` more for each further step.
  std::int64_t inner_span_ = 1;
  std::int64_t step_span_;
  /// Absent if that span can stand for the row as it is.
  std::optional<Pattern> pattern_;
  /// The `vectors` of such a row, for an indexed kernel.
  std::vector<std::int32_t> in_order_;
};

/// Takes rows of results to the output: converts them, and adds them if the request says so.
class Drain {
 public:
  explicit Drain(const Plan& plan);

  /// Whether the microkernel can write the output itself.
  bool is_direct() const { return is_direct_; }
  void write(TileBuffer& results, void* output, std::int64_t count) const;

 private:
  bool is_direct_;
  Conversion narrow_;
  /// The rest serve Request::add, which computes in the output's own compute type.
  bool results_are_addable_ = true;
  RowKernel add_ = nullptr;
  /// Null if the output has a compute type.
  Conversion widen_output_ = nullptr;
  Conversion narrow_sum_ = nullptr;
};

}  // namespace tarn::elementwise::cpu
