#include "tarn/ops/conv.h"

#include "io/onnx/ops/families.h"
#include "io/onnx/ops/padding.h"

namespace tarn {
namespace {

Symbol load_conv(OnnxNode& node) {
  const OnnxPadding padding = read_pads_or_auto_pad(node);
  const ConvOptions options{.kernel = node.get<Dims>("kernel_shape", {}),
                            .stride = node.get<Dims>("strides", {}),
                            .dilation = node.get<Dims>("dilations", {}),
                            .pad_begin = padding.begin,
                            .pad_end = padding.end,
                            .convention = padding.convention,
                            .groups = node.get<std::int64_t>("group", 1)};
  return make_node(default_registry().at("Conv"), options, node.inputs());
}

}  // namespace

void add_conv_rows(OnnxTable& table) { table.add("Conv", load_conv); }

}  // namespace tarn
