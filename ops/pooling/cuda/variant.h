#pragma once

#include "ops/pooling/cuda/direct_kernel.h"
#include "ops/pooling/cuda/tile_kernel.h"

namespace tarn::pooling::gpu {

/// Compiles both kernels for a rule and an element type.
template <template <class> class RuleOf, class T, int MostLanes = 8>
Variant variant_of() {
  using R = RuleOf<Tiled<T, MostLanes>>;
  return {{R::direction, R::lanes, R::loads_in_flight, sizeof(typename R::Staged),
           sizeof(typename R::Stored), R::shares_taps},
          launch_tiled<R>,
          launch_direct<RuleOf<Direct<T>>>};
}

/// Calls `choose` with the C++ type of a floating-point `dtype`.
template <class Choose>
Variant for_floating(DType dtype, const Choose& choose) {
  switch (dtype) {
    case DType::float64: return choose(double{});
    case DType::float16: return choose(float16{});
    case DType::bfloat16: return choose(bfloat16{});
    default: return choose(float{});
  }
}

}  // namespace tarn::pooling::gpu
