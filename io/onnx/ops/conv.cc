#include "tarn/ops/conv.h"

#include <algorithm>

#include "io/onnx/ops/families.h"
#include "io/onnx/ops/padding.h"
#include "ops/per_axis.h"
#include "tarn/ops/conv_transpose.h"

namespace tarn {
namespace {

template <class Options>
Options read_windows(OnnxNode& node) {
  const OnnxPadding padding = read_pads_or_auto_pad(node);
  return {.kernel = node.get<Dims>("kernel_shape", {}),
          .stride = node.get<Dims>("strides", {}),
          .dilation = node.get<Dims>("dilations", {}),
          .pad_begin = padding.begin,
          .pad_end = padding.end,
          .convention = padding.convention,
          .groups = node.get<std::int64_t>("group", 1)};
}

Symbol load_conv(OnnxNode& node) {
  return make_node(default_registry().at("Conv"), read_windows<ConvOptions>(node), node.inputs());
}

Symbol load_conv_transpose(OnnxNode& node) {
  auto options = read_windows<ConvTransposeOptions>(node);
  options.output_padding = node.get<Dims>("output_padding", {});
  Dims& size = options.output_size = node.get<Dims>("output_shape", {});
  // Some exporters put N and C first.
  if (size.size() > 2 && size.size() == node.input(1).shape().rank()) {
    size = size.slice(2, size.size());
  }
  if (!size.empty()) options.pad_begin = options.pad_end = {};
  return make_node(default_registry().at("ConvTranspose"), options, node.inputs());
}

/// With one value for each spatial axis, or none if nothing tells how many there are.
template <class Options>
OnnxPadding conv_padding(const OnnxWriter& out) {
  const auto& options = out.options<Options>();
  const int rank = std::max({out.result().shape().rank() - 2, options.stride.size(),
                             options.pad.size(), options.pad_begin.size(), options.pad_end.size()});
  OnnxPadding padding = listed_pads(options, rank);
  padding.convention = options.convention;
  return padding;
}

template <class Options>
OnnxValue write_windows(OnnxWriter& out, const char* op, OnnxValue x, OnnxSettings settings) {
  const auto& options = out.options<Options>();
  settings.insert(settings.end(), {{"kernel_shape", options.kernel},
                                   {"strides", options.stride},
                                   {"dilations", options.dilation},
                                   {"group", options.groups}});
  return out.add(op, {x, out.input(1), out.input(2)}, settings);
}

template <class Options>
Layout layout_of(const OnnxWriter& out) {
  const Layout& option = out.options<Options>().layout;
  return option.empty() ? out.source(0).shape().layout() : option;
}

std::int64_t window_extent(const OnnxWriter& out, int axis) {
  const auto& options = out.options<ConvOptions>();
  const Shape& weights = out.source(1).shape();
  const std::int64_t kernel =
      value_or(options.kernel, axis, weights.has_rank() ? weights[axis + 2].size() : -1);
  if (kernel < 0) fail("this convention needs the kernel's size, but the weights are {}", weights);
  return extent_of(kernel, value_or(options.dilation, axis, 1));
}

/// ONNX Runtime refuses `auto_pad` beside a dilation, so those pads are written out where they can
/// be.
OnnxPadding with_same_pads_known(const OnnxWriter& out, const OnnxPadding& padding) {
  const auto& options = out.options<ConvOptions>();
  const Shape& x = out.source(0).shape();
  if (std::ranges::count(options.dilation, 1) == options.dilation.size()) return padding;
  const int first = layout_of<ConvOptions>(out).axis_of('C') > 1 ? 1 : 2;
  OnnxPadding known;
  for (int i = 0; i < options.dilation.size(); ++i) {
    const std::int64_t stride = value_or(options.stride, i, 1);
    const std::int64_t size = stride == 1 ? 1 : x.has_rank() ? x[first + i].size() : -1;
    if (size < 0) return padding;
    const std::int64_t total =
        std::max<std::int64_t>(window_extent(out, i) - 1 - (size - 1) % stride, 0);
    known.begin.push_back(padding.convention == PoolConvention::same_upper ? total / 2
                                                                           : total - total / 2);
    known.end.push_back(total - known.begin.back());
  }
  return known;
}

OnnxValue save_conv(OnnxWriter& out) {
  const Layout layout = layout_of<ConvOptions>(out);
  OnnxValue x = out.channels_first(0, layout);
  OnnxPadding padding = conv_padding<ConvOptions>(out);
  if (padding.convention == PoolConvention::same && padding.end.empty()) {
    fail("this convention needs the number of spatial axes, but that is unknown");
  }
  for (int i = 0; i < padding.end.size(); ++i) {
    std::int64_t& end = padding.end[i];
    if (end < 0) {
      x = out.add("Slice",
                  {x, out.integers(Dims{0}), out.integers(Dims{end}), out.integers(Dims{i + 2})});
      end = 0;
    }
    const std::int64_t stride = value_or(out.options<ConvOptions>().stride, i, 1);
    end = end_pad_as_valid(padding.convention, end, stride, [&] { return window_extent(out, i); });
  }
  if (is_automatic(padding)) padding = with_same_pads_known(out, padding);
  return out.in_layout(write_windows<ConvOptions>(out, "Conv", x, {as_setting(padding)}), layout);
}

OnnxValue save_conv_transpose(OnnxWriter& out) {
  using Options = ConvTransposeOptions;
  const auto& options = out.options<Options>();
  const Layout layout = layout_of<Options>(out);
  const OnnxSettings settings{as_setting(conv_padding<Options>(out)),
                              {"output_padding", options.output_padding},
                              {"output_shape", options.output_size}};
  return out.in_layout(
      write_windows<Options>(out, "ConvTranspose", out.channels_first(0, layout), settings),
      layout);
}

}  // namespace

void add_conv_rows(OnnxTable& table) {
  table.add("Conv", load_conv);
  table.add_export("Conv", save_conv);
  table.add("ConvTranspose", load_conv_transpose);
  table.add_export("ConvTranspose", save_conv_transpose);
}

}  // namespace tarn
