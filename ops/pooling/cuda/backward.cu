#include "ops/floating.h"
#include "ops/pooling/cuda/lp_rules.h"
#include "ops/pooling/cuda/max_rules.h"
#include "ops/pooling/cuda/sum_rules.h"
#include "ops/pooling/cuda/variant.h"

namespace tarn::pooling::gpu {

Variant backward_variant(const Geometry& geometry) {
  return visit_floating(geometry.dtype, [&]<class T>(std::type_identity<T>) {
    if (geometry.type == PoolType::max) return variant_of<MaxGradient, T>();
    if (geometry.type == PoolType::lp) return general_variant<LpGradient, T, lp_lanes>();
    return variant_of<AverageGradient, T>();
  });
}

}  // namespace tarn::pooling::gpu
