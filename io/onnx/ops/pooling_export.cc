// Saving Pooling and MaxUnpool. A pooling that is no ONNX operator is rewritten as simpler ones,
// which come back to this row, until one is.

#include <algorithm>
#include <cmath>

#include "io/onnx/ops/families.h"
#include "io/onnx/ops/pooling_forms.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unpooling.h"

namespace tarn {
namespace {

using namespace pooling_forms;

bool all_are(const Dims& list, std::int64_t value) {
  return std::ranges::count(list, value) == list.size();
}

/// ONNX Runtime refuses a pad that is as large as the kernel. Its `auto_pad` goes wrong for windows
/// with gaps in or between them.
bool can_be_attribute(const OnnxPadding& pads, const PoolOptions& options) {
  for (int i = 0; i < options.kernel.size(); ++i) {
    const std::int64_t taps = options.kernel[i];
    const bool has_gaps =
        value_or(options.dilation, i, 1) > 1 || value_or(options.stride, i, 1) > taps;
    if (is_automatic(pads) ? has_gaps : std::max(pads.begin[i], pads.end[i]) >= taps) return false;
  }
  return true;
}

class PoolingSaver {
 public:
  using Values = std::vector<OnnxValue>;

  explicit PoolingSaver(OnnxWriter& out)
      : out_(out), x_(out.source(0)), options_(out.options<PoolOptions>()) {}

  Values save() {
    const Layout layout = options_.layout.empty() ? x_.shape().layout() : options_.layout;
    if (!layout.empty() && layout != Layout::channels_first(layout.spatial_rank())) {
      return save_transposed(layout);
    }
    if (std::ranges::any_of(options_.pad_end, [](auto end) { return end < 0; })) {
      return {out_.write(pool_cropped(x_, options_))};
    }
    if (is(PoolType::avg) && (options_.divisor_override || !is_floating(x_.dtype()))) {
      return {out_.write(average_from_sums(x_, options_))};
    }
    if (is(PoolType::lp) && (options_.lp_signed || options_.p != std::floor(options_.p))) {
      return {out_.write(lp_from_sums(x_, options_))};
    }
    return options_.kernel.empty() ? save_adaptive() : save_sliding();
  }

 private:
  bool is(PoolType type) const { return options_.type == type; }

  /// For a pooling on the same cells, whose indices are therefore the same.
  Values save_as(const Symbol& x, const PoolOptions& options) {
    const Symbol y = pool(x, options);
    const OnnxValue indices = out_.uses(1) ? out_.write(y.sibling(1)) : OnnxValue{};
    return {out_.write(y), indices};
  }

  Values save_transposed(const Layout& layout) {
    PoolOptions plain = options_;
    plain.layout = {};
    Values values =
        save_as(to_layout(x_, Layout::channels_first(layout.spatial_rank()), layout), plain);
    for (OnnxValue& value : values) {
      if (value.defined()) value = out_.in_layout(value, layout);
    }
    return values;
  }

  Values save_adaptive() {
    if (all_are(options_.output_size, 1) && !out_.uses(1)) return {save_global()};
    if (const auto sliding = as_sliding(options_, x_.shape())) return save_as(x_, *sliding);
    if (options_.global) return {};
    if (is(PoolType::avg)) return {out_.write(average_from_sums(x_, options_))};
    if (is(PoolType::lp)) return {out_.write(lp_from_sums(x_, options_))};
    return {out_.write(gathered_windows(x_, options_))};
  }

  OnnxValue save_global() {
    if (is(PoolType::avg)) return out_.add("GlobalAveragePool", out_.inputs());
    if (is(PoolType::lp)) return out_.add("GlobalLpPool", out_.inputs(), {exponent()});
    if (is(PoolType::max) && is_floating(x_.dtype())) {
      return out_.add("GlobalMaxPool", out_.inputs());
    }
    const ReduceOptions spatial{.axes = {0, 1}, .keepdims = true, .exclude = true};
    return out_.write(is(PoolType::max) ? max(x_, spatial) : sum(x_, spatial));
  }

  Values save_sliding() {
    if (is(PoolType::sum)) return {out_.write(sum_from_average(x_, options_))};
    const OnnxPadding pads = padding_of(options_, x_.shape());
    const OnnxPadding all = with_overhang(options_, x_.shape());
    const bool is_padded = is_automatic(pads) || !all_are(pads.begin, 0) || !all_are(pads.end, 0);
    const bool counts_pads = is(PoolType::avg) && options_.count_include_pad && is_padded;
    if (options_.convention == PoolConvention::ceil && can_be_attribute(pads, options_)) {
      return save_node(pads, {{"ceil_mode", 1}}, counts_pads);
    }
    const bool is_one_node = !counts_pads || all.end == pads.end;
    // Padding the input itself would shift the indices.
    if (is_one_node && (out_.uses(1) || can_be_attribute(all, options_))) {
      return save_node(all, {}, counts_pads);
    }
    if (is(PoolType::avg) && !(counts_pads && is_one_node)) {
      return {out_.write(average_from_sums(x_, options_))};
    }
    return {out_.write(pool_padded(x_, options_))};
  }

  Values save_node(const OnnxPadding& pads, OnnxSettings settings, bool counts_pads) {
    settings.insert(
        settings.end(),
        {{"kernel_shape", options_.kernel}, {"strides", options_.stride}, as_setting(pads)});
    if (!all_are(options_.dilation, 1)) settings.emplace_back("dilations", options_.dilation);
    if (counts_pads) settings.emplace_back("count_include_pad", 1);
    if (is(PoolType::lp)) settings.push_back(exponent());
    if (out_.uses(1)) settings.emplace_back("storage_order", options_.column_major_indices);
    const char* const op = is(PoolType::max)  ? "MaxPool"
                           : is(PoolType::lp) ? "LpPool"
                                              : "AveragePool";
    return out_.add(op, out_.inputs(), settings, out_.uses(1) ? 2 : 1);
  }

  OnnxSetting exponent() const {
    if (options_.p >= 0x1p63) fail("ONNX has no exponent as large as {}", options_.p);
    return {"p", static_cast<std::int64_t>(options_.p)};
  }

  OnnxWriter& out_;
  const Symbol& x_;
  const PoolOptions& options_;
};

OnnxValue save_max_unpool(OnnxWriter& out) {
  const auto& options = out.options<UnpoolOptions>();
  const Shape& x = out.source(0).shape();
  const Layout layout = options.layout.empty() ? x.layout() : options.layout;
  std::vector inputs{out.channels_first(0, layout), out.channels_first(1, layout), out.input(2)};
  if (!options.output_size.empty()) {
    const OnnxValue planes = out.add("Shape", {inputs[0]}, {{"end", first_spatial}});
    inputs[2] = out.add("Concat", {planes, out.integers(options.output_size)}, {{"axis", 0}});
  }
  Dims extents;
  for (int i = 0; i < options.kernel.size(); ++i) extents.push_back(extent(options, i));
  OnnxSettings windows{
      {"kernel_shape", extents}, {"strides", options.stride}, as_setting(given_pads(options))};
  // Beside a shape, the windows only set a least size, which these keep as small as it can be.
  if (inputs[2].defined() && x.has_rank()) {
    windows = {{"kernel_shape", Dims::filled(x.rank() - first_spatial, 1)}};
  } else if (extents.empty()) {
    fail("ONNX needs a kernel, or an input whose rank is known");
  }
  return out.in_layout(out.add("MaxUnpool", inputs, windows), layout);
}

}  // namespace

void add_pooling_exports(OnnxTable& table) {
  table.add_export("Pooling", [](OnnxWriter& out) { return PoolingSaver(out).save(); });
  table.add_export("MaxUnpool", save_max_unpool);
}

}  // namespace tarn
