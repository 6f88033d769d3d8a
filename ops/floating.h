#pragma once

#include <type_traits>

#include "tarn/core/dtype.h"

namespace tarn {

/// As `visit_dtype`, for a floating-point type. It instantiates `visitor` for those four alone.
template <class Visitor>
decltype(auto) visit_floating(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::float64: return visitor(std::type_identity<double>{});
    case DType::float16: return visitor(std::type_identity<float16>{});
    case DType::bfloat16: return visitor(std::type_identity<bfloat16>{});
    default: return visitor(std::type_identity<float>{});
  }
}

}  // namespace tarn
