#include "io/onnx/element_types.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace tarn {
namespace {

/// TensorProto.DataType in order, spelled as Tarn spells the types that it has.
constexpr auto type_names = std::to_array<std::string_view>(
    {"undefined",      "float32",  "uint8",        "int8",           "uint16",
     "int16",          "int32",    "int64",        "string",         "bool",
     "float16",        "float64",  "uint32",       "uint64",         "complex64",
     "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
     "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
     "uint2",          "int2"});

}  // namespace

std::string onnx_type_name(std::int64_t number) {
  if (number < 0 || number >= std::ssize(type_names)) return "number " + std::to_string(number);
  return std::string(type_names[static_cast<std::size_t>(number)]);
}

std::optional<DType> dtype_from_onnx(std::int64_t number) {
  const auto names = enum_names(DType{});
  const auto found = std::ranges::find(names, onnx_type_name(number));
  if (found == names.end()) return std::nullopt;
  return static_cast<DType>(found - names.begin());
}

std::int64_t onnx_type_number(DType dtype) {
  return std::ranges::find(type_names, to_string(dtype)) - type_names.begin();
}

}  // namespace tarn
