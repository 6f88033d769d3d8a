#pragma once

// Float32 matrix products on the microkernel: blocked for the caches, and shared among threads.

#include "ops/matmul/cpu/finish.h"
#include "ops/matmul/cpu/microkernel.h"
#include "ops/matmul/plan.h"

namespace tarn::cpu {

struct ProductExtras {
  OptionalInput bias{};
  /// It lies as `c` does.
  OptionalInput residual{};
  Activation activation{};
  /// Whether `b` is one matrix, and comes from `pack_weights`.
  bool is_packed = false;
};

Kernel prepare_product(const matmul_plan::Plan& plan, Request request, int threads,
                       const ProductExtras& extras = {});

/// Whether `b` is read often enough to repay keeping a packed copy.
bool gains_from_packing(const matmul_plan::Plan& plan);

/// Writes `kernel.packed_size` elements.
void pack_weights(const Microkernel& kernel, const StridedMatrix& b, float* to, int threads);

}  // namespace tarn::cpu
