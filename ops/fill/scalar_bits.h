#pragma once

#include <cstdint>

#include "tarn/ops/fill.h"

namespace tarn {

/// The number as an element of `dtype`, in the first bytes. Throws as Scalar::as does.
std::uint64_t bits_of(const Scalar& scalar, DType dtype);

}  // namespace tarn
