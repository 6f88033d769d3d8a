#pragma once

#include <type_traits>

#include "ops/pooling/cpu/micro/instruction.h"

namespace tarn::pooling::cpu {

/// `pick` is `nullptr` in a build without its instruction set.
template <class Pick, class... Arguments>
Microkernel or_else(Microkernel kernel, [[maybe_unused]] Pick pick,
                    [[maybe_unused]] const Arguments&... arguments) {
  if constexpr (!std::is_null_pointer_v<Pick>) {
    if (kernel == nullptr) return pick(arguments...);
  }
  return kernel;
}

}  // namespace tarn::pooling::cpu

/// What the active instruction set picks, or else AVX2. That spares compiling the kernels of narrow
/// vectors again for AVX-512.
#define TARN_PICK_PACKS(pick, ...) \
  or_else(HWY_DYNAMIC_DISPATCH(pick)(__VA_ARGS__), HWY_CHOOSE_AVX2(pick), __VA_ARGS__)
