#pragma once

// The `pads` and `auto_pad` attributes, which pooling and convolution share.

#include <algorithm>
#include <string>

#include "core/fail.h"
#include "tarn/io/onnx_table.h"
#include "tarn/ops/pool_options.h"

namespace tarn {

struct OnnxPadding {
  Dims begin{};
  Dims end{};
  /// `valid`, `same_upper` or `same_lower`.
  PoolConvention convention = PoolConvention::valid;
};

inline OnnxPadding read_pads(OnnxNode& node) {
  const Dims pads = node.get<Dims>("pads", {});
  if (pads.size() % 2 != 0 || std::ranges::any_of(pads, [](auto pad) { return pad < 0; })) {
    fail("attribute pads {} needs a start and an end of 0 or more for each spatial axis", pads);
  }
  return {pads.slice(0, pads.size() / 2), pads.slice(pads.size() / 2, pads.size())};
}

inline OnnxPadding read_pads_or_auto_pad(OnnxNode& node) {
  const std::string mode = node.get<std::string>("auto_pad", "");
  if (mode.empty() || mode == "NOTSET") return read_pads(node);
  const Dims pads = node.get<Dims>("pads", {});
  if (std::ranges::count(pads, 0) != pads.size()) {
    fail("attribute pads {} cannot stand beside auto_pad {}", pads, mode);
  }
  if (mode == "VALID") return {};
  if (mode == "SAME_UPPER") return {.convention = PoolConvention::same_upper};
  if (mode == "SAME_LOWER") return {.convention = PoolConvention::same_lower};
  fail("attribute auto_pad is \"{}\", not NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode);
}

inline bool is_automatic(const OnnxPadding& padding) {
  return padding.convention == PoolConvention::same_upper ||
         padding.convention == PoolConvention::same_lower;
}

/// `auto_pad` or `pads`.
inline OnnxSetting as_setting(const OnnxPadding& padding) {
  if (is_automatic(padding)) {
    const bool is_upper = padding.convention == PoolConvention::same_upper;
    return {"auto_pad", std::string(is_upper ? "SAME_UPPER" : "SAME_LOWER")};
  }
  Dims pads = padding.begin;
  for (const std::int64_t pad : padding.end) pads.push_back(pad);
  return {"pads", pads};
}

}  // namespace tarn
