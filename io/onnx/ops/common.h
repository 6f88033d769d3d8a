#pragma once

// What the rows of several families need: attributes that name an enumerator, and casts that are
// left out where they would change nothing.

#include <string>
#include <string_view>
#include <utility>

#include "core/fail.h"
#include "tarn/io/onnx_table.h"
#include "tarn/ops/unary.h"

namespace tarn {

/// Tarn's enumerators have ONNX's names.
template <class Enum>
Enum read_choice(OnnxNode& node, std::string_view name, Enum fallback) {
  const auto text = node.find<std::string>(name);
  if (!text) return fallback;
  return with_context([&] { return fmt::format("attribute {}", name); },
                      [&] { return TextCodec<Enum>::parse(*text); });
}

template <class Enum>
OnnxSetting choice(std::string name, Enum value) {
  return {std::move(name), TextCodec<Enum>::print(value)};
}

inline Symbol as_type(const Symbol& value, DType dtype) {
  return value.dtype() == dtype ? value : cast(value, dtype);
}

inline OnnxValue input_as(OnnxWriter& out, int index, DType dtype) {
  return out.write(as_type(out.source(index), dtype));
}

/// `value`, which has the type `made`, in that of the node's result.
inline OnnxValue as_result(OnnxWriter& out, OnnxValue value, DType made) {
  const DType wanted = out.result().dtype();
  return made == wanted ? value : out.add("Cast", {value}, {{"to", wanted}});
}

}  // namespace tarn
