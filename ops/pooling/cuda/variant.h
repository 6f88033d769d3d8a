#pragma once

#include "ops/pooling/cuda/direct_kernel.h"
#include "ops/pooling/cuda/strip_kernel.h"
#include "ops/pooling/cuda/tile_kernel.h"

namespace tarn::pooling::gpu {

/// Compiles a rule for an element type, for the kernels that take any window.
template <template <class> class RuleOf, class T, int MostLanes = 8>
Variant general_variant() {
  using R = RuleOf<Tiled<T, MostLanes>>;
  return {{R::direction, R::lanes, R::loads_in_flight, sizeof(typename R::Staged),
           sizeof(typename R::Stored), R::shares_taps},
          nullptr,
          launch_tiled<R>,
          launch_direct<RuleOf<Direct<T>>>};
}

/// The same, and for float32 and the halves also for the strip kernel.
template <template <class> class RuleOf, class T>
Variant variant_of() {
  Variant variant = general_variant<RuleOf, T>();
  if constexpr (std::is_same_v<Compute<T>, float>) {
    variant.launch_strips = launch_strips<RuleOf<InStrips<T>>>;
  }
  return variant;
}

}  // namespace tarn::pooling::gpu
