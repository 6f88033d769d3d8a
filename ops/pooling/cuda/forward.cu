#include "ops/floating.h"
#include "ops/pooling/cuda/lp_rules.h"
#include "ops/pooling/cuda/max_rules.h"
#include "ops/pooling/cuda/sum_rules.h"
#include "ops/pooling/cuda/variant.h"

namespace tarn::pooling::gpu {

Variant forward_variant(const Geometry& geometry, bool records_choices) {
  const auto choose = [&]<class T>(std::type_identity<T>) {
    if (geometry.type == PoolType::max) {
      return records_choices ? variant_of<MaxWithChoice, T>() : variant_of<Max, T>();
    }
    if constexpr (!std::is_integral_v<T>) {
      if (geometry.type == PoolType::lp) return general_variant<Lp, T, lp_lanes>();
    }
    return variant_of<Average, T>();
  };
  if (geometry.dtype == DType::int8) return choose(std::type_identity<std::int8_t>{});
  if (geometry.dtype == DType::uint8) return choose(std::type_identity<std::uint8_t>{});
  return visit_floating(geometry.dtype, choose);
}

}  // namespace tarn::pooling::gpu
