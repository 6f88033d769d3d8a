#pragma once

// One launch of an element-wise kernel. It covers one tile of a plan, so 32-bit offsets always do.

#include <cstdint>

#include "core/cuda/divider.h"
#include "ops/elementwise/plan.h"

namespace tarn::elementwise::gpu {

using Index = std::uint32_t;

inline constexpr std::int64_t most_launch_elements = std::int64_t{1} << 30;

/// How an operand's elements lie, under one pack of the output. Contiguous ones are aligned.
enum class Access : std::uint8_t { contiguous, repeated, scattered };

/// For element i of the output, an operand's offset is `i * unit`, plus `i / divisor * factor` for
/// each term. A term corrects the offset where an outer axis moves on. The sums wrap.
struct Operand {
  struct Term {
    tarn::gpu::Divider<Index> divisor;
    Index factor;
  };

  /// Null for the plan's constant.
  const void* data;
  DType dtype;
  Access access;
  Index unit;
  int term_count;
  Term terms[max_rank - 1];
};

struct Work {
  Operand operands[max_operands];
  int operand_count;
  std::uint64_t constant;
  void* output;
  DType output_type;
  bool accumulates;
  Index count;
};

/// Whether `launch_packed` has a kernel for the plan.
bool can_pack(const Plan& plan);
/// Moves 16 bytes with each access. All tensors have the same type.
void launch_packed(const Formula& formula, const Work& work, Stream stream);
/// Takes any types.
void launch_mixed(const Formula& formula, DType compute, const Work& work, Stream stream);
void launch_clear(const Tail& tail, void* tensor, Stream stream);

}  // namespace tarn::elementwise::gpu
