#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tarn/core/dtype.h"

namespace tarn {

/// The DType for a value of ONNX's TensorProto.DataType, if Tarn has one.
std::optional<DType> dtype_from_onnx(std::int64_t number);

std::int64_t onnx_type_number(DType dtype);

/// For messages, also about types that Tarn lacks.
std::string onnx_type_name(std::int64_t number);

}  // namespace tarn
