#include "tarn/ops/pooling.h"

#include "io/onnx/ops/families.h"
#include "io/onnx/ops/padding.h"
#include "tarn/ops/unpooling.h"

namespace tarn {
namespace {

/// The opsets in which an operator gained these attributes.
struct Since {
  int ceil_mode;
  int dilations;
};

PoolOptions read_windows(OnnxNode& node, PoolType type, Since since) {
  const OnnxPadding padding = read_pads_or_auto_pad(node);
  PoolOptions options{.type = type,
                      .kernel = node.get<Dims>("kernel_shape"),
                      .stride = node.get<Dims>("strides", {}),
                      .pad_begin = padding.begin,
                      .pad_end = padding.end,
                      .convention = padding.convention};
  if (node.opset() >= since.dilations) options.dilation = node.get<Dims>("dilations", {});
  // The SAME modes leave nothing to round. VALID does round up, as in ONNX Runtime and in ONNX's
  // shape inference, although the formula in the specification's text does not.
  const bool rounds_up = node.opset() >= since.ceil_mode && node.get("ceil_mode", false);
  if (rounds_up && options.convention == PoolConvention::valid) {
    options.convention = PoolConvention::ceil;
  }
  return options;
}

double read_exponent(OnnxNode& node) {
  if (node.opset() == 1) return node.get("p", 2.0);
  return static_cast<double>(node.get<std::int64_t>("p", 2));
}

std::vector<Symbol> load_max_pool(OnnxNode& node) {
  PoolOptions options = read_windows(node, PoolType::max, {.ceil_mode = 10, .dilations = 10});
  if (node.opset() < 8) return {pool(node.input(0), options)};
  options.column_major_indices = node.get("storage_order", false);
  const auto [values, indices] = max_pool_with_indices(node.input(0), options);
  return {values, indices};
}

Symbol load_average_pool(OnnxNode& node) {
  PoolOptions options = read_windows(node, PoolType::avg, {.ceil_mode = 10, .dilations = 19});
  options.count_include_pad = node.opset() >= 7 && node.get("count_include_pad", false);
  return pool(node.input(0), options);
}

Symbol load_lp_pool(OnnxNode& node) {
  PoolOptions options = read_windows(node, PoolType::lp, {.ceil_mode = 18, .dilations = 18});
  options.p = read_exponent(node);
  return pool(node.input(0), options);
}

Symbol load_max_unpool(OnnxNode& node) {
  const OnnxPadding padding = read_pads(node);
  const UnpoolOptions options{.kernel = node.get<Dims>("kernel_shape"),
                              .stride = node.get<Dims>("strides", {}),
                              .pad_begin = padding.begin,
                              .pad_end = padding.end};
  return make_node(default_registry().at("MaxUnpool"), options, node.inputs());
}

}  // namespace

void add_pooling_rows(OnnxTable& table) {
  add_pooling_exports(table);
  table.add("MaxPool", load_max_pool);
  table.add("AveragePool", load_average_pool);
  table.add("LpPool", load_lp_pool);
  table.add("MaxUnpool", load_max_unpool);
  table.add("GlobalMaxPool",
            [](OnnxNode& node) { return global_pool(node.input(0), PoolType::max); });
  table.add("GlobalAveragePool",
            [](OnnxNode& node) { return global_pool(node.input(0), PoolType::avg); });
  table.add("GlobalLpPool", [](OnnxNode& node) {
    return pool(node.input(0), {.type = PoolType::lp, .global = true, .p = read_exponent(node)});
  });
}

}  // namespace tarn
