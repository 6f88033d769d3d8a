#pragma once

// The `pads` and `auto_pad` attributes, which pooling and convolution share.

#include <algorithm>
#include <string>

#include "core/fail.h"
#include "ops/per_axis.h"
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

/// From a window's first tap to its last. Throws past `max_elements`.
inline std::int64_t extent_of(std::int64_t taps, std::int64_t dilation) {
  if (taps < 1 || dilation < 1 || taps - 1 > max_elements / dilation) {
    fail("a window cannot have {} taps that are {} apart", taps, dilation);
  }
  return (taps - 1) * dilation + 1;
}

/// The pads of Tarn's options, with one value for each of `rank` axes. Throws for pads or strides
/// whose sums could overflow, which inference lets pass while a size is open.
template <class Options>
OnnxPadding listed_pads(const Options& options, int rank) {
  const auto is_huge = [](auto value) { return value > max_elements || value < -max_elements; };
  for (const Dims& list : {options.stride, options.pad, options.pad_begin, options.pad_end}) {
    if (std::ranges::any_of(list, is_huge)) fail("the pads or strides {} are too large", list);
  }
  OnnxPadding pads;
  for (int i = 0; i < rank; ++i) {
    pads.begin.push_back(value_or(options.pad_begin, i, value_or(options.pad, i, 0)));
    pads.end.push_back(value_or(options.pad_end, i, value_or(options.pad, i, 0)));
  }
  return pads;
}

/// The end pad under which the windows that fit are those of the convention. `extent` gives the
/// window's, which only some conventions ask for.
template <class Extent>
std::int64_t end_pad_as_valid(PoolConvention convention, std::int64_t end, std::int64_t stride,
                              const Extent& extent) {
  switch (convention) {
    case PoolConvention::full: return end + stride - 1;
    case PoolConvention::same: return end + extent() - 1;
    case PoolConvention::ceil: return std::max(std::min(end + stride, extent()), end) - 1;
    default: return end;
  }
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
