#pragma once

#include <type_traits>

#include "ops/pooling/cpu/micro/instruction.h"

namespace tarn::pooling::cpu {

template <class Pick, class... Arguments>
Microkernel pick_with_either(Pick* first, std::type_identity_t<Pick*> second,
                             const Arguments&... arguments) {
  const Microkernel kernel = first(arguments...);
  return kernel != nullptr || second == nullptr ? kernel : second(arguments...);
}

}  // namespace tarn::pooling::cpu

/// What the active instruction set picks, or else AVX2. That spares compiling the kernels of narrow
/// vectors again for AVX-512.
#define TARN_PICK_PACKS(pick, ...) \
  pick_with_either(&HWY_DYNAMIC_DISPATCH(pick), HWY_CHOOSE_AVX2(pick), __VA_ARGS__)
