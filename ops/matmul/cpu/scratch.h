#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/memory_check.h"
#include "tarn/core/backend.h"
#include "tarn/core/dims.h"

namespace tarn::cpu {

/// An array of floats in scratch memory.
struct ScratchPart {
  std::size_t offset = 0;

  float* in(std::byte* scratch) const { return reinterpret_cast<float*>(scratch + offset); }
};

/// Lays out arrays one after the other, each aligned as the scratch memory is.
class ScratchPlan {
 public:
  ScratchPart add(const Dims& shape) {
    const ScratchPart part{bytes_};
    bytes_ +=
        round_up(static_cast<std::size_t>(shape.product()) * sizeof(float), Backend::alignment);
    require_memory(static_cast<double>(bytes_), "scratch memory");
    return part;
  }
  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace tarn::cpu
