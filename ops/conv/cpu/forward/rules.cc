#include "ops/conv/cpu/forward/rules.h"

#include <algorithm>

#include "graph/node_copy.h"
#include "ops/conv/cpu/depthwise.h"
#include "ops/conv/cpu/forward/band_readers.h"
#include "ops/conv/cpu/forward/fused.h"
#include "ops/elementwise/inspect.h"
#include "ops/pooling/plan.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn::cpu {
namespace {

using elementwise::computes;

bool is_op(const Symbol& value, const char* name) {
  return value.node().op == &default_registry().at(name);
}

int channel_axis(const Symbol& value) { return value.shape().rank() - 1; }

bool joins_channels(const Symbol& value) {
  if (!is_op(value, "Concat")) return false;
  const std::int64_t axis = std::any_cast<const AxisOptions&>(value.node().attributes).axis;
  return axis == -1 || axis == channel_axis(value);
}

/// `x + per_channel` or `x * per_channel`, in either order.
struct ChannelStep {
  Symbol x;
  Symbol per_channel;
};

std::optional<ChannelStep> channel_step(const Symbol& value, BinaryOp op) {
  if (!computes(value, op)) return {};
  for (const std::size_t side : {0, 1}) {
    const Symbol& x = value.node().inputs[side];
    if (x.shape().sizes() != value.shape().sizes()) continue;
    const auto other = along_axis(value.node().inputs[1 - side], value, channel_axis(value));
    if (other) return ChannelStep{x, *other};
  }
  return {};
}

bool absorb_scale(FusedConv& conv, const RewriteContext& reader, std::size_t input) {
  const std::optional<ChannelStep> step = channel_step(reader.result, BinaryOp::mul);
  if (!step || !step->x.is(reader.input(input)) || !conv.is_linear()) return false;
  if (!reader.is_fixed(step->per_channel) || !reader.is_fixed(conv.weights)) return false;
  Dims each_filter = Dims::filled(conv.weights.shape().rank(), 1);
  each_filter[0] = -1;
  conv.weights = conv.weights * reshape(step->per_channel, each_filter);
  if (is_present(conv.finish.bias)) conv.finish.bias = conv.finish.bias * step->per_channel;
  return true;
}

/// Whether it takes a mean over each window, and so commutes with any affine map of a cell.
bool takes_means(const pooling::Geometry& geometry) {
  const auto counts_padding = [&](const pooling::Axis& axis) {
    return geometry.count_include_pad && (axis.pad_begin > 0 || axis.pad_end > 0);
  };
  return geometry.type == PoolType::avg && geometry.divisor_override == 0 &&
         has_plain_windows(geometry.axes) && std::ranges::none_of(geometry.axes, counts_padding);
}

Symbol with_pool_ahead(FusedConv conv, const RewriteContext& pool,
                       const pooling::Geometry& geometry) {
  Symbol x = conv.pieces.size() == 1 ? conv.pieces[0] : concat(conv.pieces, -1);
  if (is_present(conv.scale)) x = relu(x * conv.scale + conv.shift);
  PoolOptions options = pool.options<PoolOptions>();
  options.layout = Layout::channels_last(x.shape().rank() - 2);
  conv.pieces = {call_op("Pooling", options, x)};
  conv.scale = conv.shift = absent();
  for (int i = 0; i < 3; ++i)
    conv.plan.axes[i] = {.in = geometry.axes[i].out, .out = geometry.axes[i].out};
  conv.result = pool.result.shape();
  return conv.build();
}

/// Each of the convolutions that write `value` pools its own channels.
Symbol with_pool_behind(Symbol value, const RewriteContext& pool) {
  std::vector<std::pair<Symbol, FusedConv>> writers;
  while (is_present(value)) {
    const std::optional<FusedConv> conv = FusedConv::behind(value, pool.device);
    if (!conv || conv->pool || is_present(conv->finish.residual)) return {};
    writers.emplace_back(value, *conv);
    value = conv->partial;
  }
  std::reverse(writers.begin(), writers.end());
  for (auto& [original, conv] : writers) {
    conv.pool = pool.options<PoolOptions>();
    conv.pool->layout = Layout::channels_last(2);
    conv.result = pool.result.shape();
    conv.partial = value;
    value = conv.build();
    inherit_name(value, original.node());
  }
  return value;
}

Symbol absorb_pooling(const FusedConv& conv, const RewriteContext& pool) {
  const auto& options = pool.options<PoolOptions>();
  const Symbol& x = pool.input(0);
  if (pooling::layout_of(options.layout, x.shape()) != Layout::channels_last(x.shape().rank() - 2))
    return {};
  for (int output = 1; output < std::ssize(pool.node().outputs); ++output) {
    if (pool.readers(pool.output(output)) > 0) return {};
  }
  const pooling::Geometry geometry = pooling::make_geometry(options, x.type().concrete());
  const bool shrinks = geometry.output_cells() < geometry.input_cells();
  if (shrinks && conv.is_linear() && is_pointwise(conv.plan) && takes_means(geometry)) {
    return with_pool_ahead(conv, pool, geometry);
  }
  // The last window of that convention may overhang the padding by more than a stride.
  if (x.shape().rank() != 4 || options.convention == PoolConvention::same) return {};
  return suits_bands(geometry.axes) ? with_pool_behind(x, pool) : Symbol();
}

/// Each convolution writes its channels into the result, and hands that on to the next.
Symbol concat_in_place(const RewriteContext& concat) {
  Symbol written = absent();
  std::int64_t channel = 0;
  for (const Symbol& part : concat.node().inputs) {
    std::optional<FusedConv> conv = FusedConv::behind(part, concat.device);
    if (!conv || concat.readers(part) != 1 || concat.is_fixed(part)) return {};
    if (conv->is_part() || is_present(conv->finish.residual)) return {};
    conv->result = concat.result.shape();
    conv->partial = written;
    conv->first_channel = std::exchange(channel, channel + part.shape().sizes().back());
    written = conv->build();
    inherit_name(written, part.node());
  }
  return written;
}

Symbol absorbed(const RewriteContext& reader, std::size_t input) {
  std::optional<FusedConv> conv = FusedConv::behind(reader.input(input), reader.device);
  if (!conv) return {};
  if (joins_channels(reader.result)) return input == 0 ? concat_in_place(reader) : Symbol();
  if (is_op(reader.result, "Pooling")) return absorb_pooling(*conv, reader);
  if (conv->pool || conv->is_part()) return {};
  return absorb_scale(*conv, reader, input) || conv->finish.absorb(reader, input) ? conv->build()
                                                                                  : Symbol();
}

/// A depthwise convolution reads the bands of the convolution ahead of it.
Symbol with_producer(const FusedConv& conv, const RewriteContext& context) {
  // Anything smaller stays in the L2 caches anyway.
  constexpr std::size_t fewest_bytes = 512 << 10;
  const Symbol& x = conv.pieces[0];
  if (!is_depthwise(conv.plan) || conv.plan.out_channels != 1) return {};
  if (conv.pool || is_present(conv.finish.residual) || context.readers(x) != 1 ||
      context.is_fixed(x))
    return {};
  if (x.shape().rank() != 4 || x.type().concrete().bytes() < fewest_bytes ||
      !suits_bands(conv.plan.axes))
    return {};
  std::optional<FusedConv> producer = FusedConv::behind(x, context.device);
  if (!producer || producer->pool || producer->depthwise || producer->is_part()) return {};
  if (is_present(producer->finish.residual) || producer->streams()) return {};
  producer->depthwise = {conv.plan, conv.finish.activation};
  producer->depthwise_weights = conv.packed_weights();
  producer->depthwise_bias = conv.finish.bias;
  producer->result = conv.result;
  producer->first_channel = conv.first_channel;
  producer->partial = conv.partial;
  return producer->build();
}

}  // namespace

Symbol with_prologue(const Symbol& result, Device device) {
  std::optional<FusedConv> conv = FusedConv::behind(result, device);
  if (!conv || !is_pointwise(conv->plan) || conv->plan.groups > 1) return result;
  const Symbol rectified = conv->pieces[0];
  if (!computes(rectified, elementwise::UnaryOp::relu)) return result;
  const auto shifted = channel_step(rectified.node().inputs[0], BinaryOp::add);
  const auto scaled = shifted ? channel_step(shifted->x, BinaryOp::mul) : std::nullopt;
  // A convolution ahead takes the scale into its weights, where it costs nothing.
  if (!scaled || FusedConv::behind(scaled->x, device)) return result;
  conv->scale = scaled->per_channel;
  conv->shift = shifted->per_channel;
  conv->pieces = joins_channels(scaled->x) ? scaled->x.node().inputs : std::vector{scaled->x};
  return conv->build();
}

std::vector<Symbol> absorb_into_conv(const RewriteContext& reader, std::size_t input) {
  const Symbol fused = absorbed(reader, input);
  return fused.defined() ? std::vector{fused} : std::vector<Symbol>();
}

std::vector<Symbol> pack_conv_weights(const RewriteContext& context) {
  std::optional<FusedConv> conv = FusedConv::behind(context.result, context.device);
  if (!conv) return {};
  conv->has_fixed_weights = context.is_fixed(conv->weights);
  const Symbol joined = with_producer(*conv, context);
  return {joined.defined() ? joined : conv->build()};
}

}  // namespace tarn::cpu
