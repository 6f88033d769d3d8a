// The normalisations and Dropout.

#include "tarn/ops/norm.h"

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "ops/norm/channel_norm.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/dropout.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

double epsilon_of(OnnxNode& node) { return node.get("epsilon", 1e-5); }

/// The outputs after y of a BatchNormalization that trains: the running statistics after the
/// batch, and before opset 14 the batch's mean and, as in ONNX Runtime, its inverse deviation.
std::vector<Symbol> statistics_after(const Symbol& x, const Symbol& running_mean,
                                     const Symbol& running_variance,
                                     const BatchNormOptions& options) {
  const double momentum = options.momentum;
  const Symbol wide = is_half(x.dtype()) ? cast(x, DType::float32) : x;
  const ReduceOptions for_each_channel{.axes = {1}, .exclude = true};
  const Symbol centred = wide - mean(wide, {.axes = {1}, .keepdims = true, .exclude = true});
  const Symbol batch_mean = cast_like(mean(wide, for_each_channel), running_mean);
  const Symbol batch_variance =
      cast_like(mean(centred * centred, for_each_channel), running_variance);
  return {running_mean * (1 - momentum) + batch_mean * momentum,
          running_variance * (1 - momentum) + batch_variance * momentum, batch_mean,
          reciprocal(sqrt(batch_variance + options.epsilon))};
}

std::vector<Symbol> load_batch_norm(OnnxNode& node) {
  const BatchNormOptions options{epsilon_of(node), 1 - node.get("momentum", 0.9)};
  const Symbol x = node.input(0), scale = node.input(1), bias = node.input(2);
  const Symbol running_mean = node.input(3, OnnxRole::buffer);
  const Symbol running_variance = node.input(4, OnnxRole::buffer);
  // Before opset 14, the number of outputs tells the mode.
  if (node.opset() < 7) node.ignore("is_test");
  const bool trains =
      node.opset() >= 14 ? node.get("training_mode", false) : node.output_count() > 1;
  const bool is_spatial = node.opset() >= 9 || node.get("spatial", true);
  if (trains) {
    if (!is_spatial) fail("spatial = 0 is not supported in training mode");
    std::vector<Symbol> outputs = statistics_after(x, running_mean, running_variance, options);
    outputs.insert(outputs.begin(), batch_norm_training(x, scale, bias, options));
    return outputs;
  }
  if (is_spatial && x.shape().rank() != 1) {
    return {batch_norm(x, scale, bias, running_mean, running_variance, options)};
  }
  // Each position in a sample is a channel.
  const auto flat = [](const Symbol& value) {
    return value.shape().rank() == 1 ? value : reshape(value, {-1});
  };
  return {reshape_like(batch_norm(flatten(x), flat(scale), flat(bias), flat(running_mean),
                                  flat(running_variance), options),
                       x)};
}

/// Tarn takes statistics in float32 or better, which is all that this attribute can ask for.
DType read_stash_type(OnnxNode& node) { return node.get("stash_type", DType::float32); }

Symbol load_group_norm(OnnxNode& node) {
  const GroupNormOptions options{node.get<std::int64_t>("num_groups"), epsilon_of(node)};
  const Symbol x = node.input(0);
  if (node.opset() >= 21) read_stash_type(node);
  const auto for_each_channel = [&](const Symbol& given) {
    if (node.opset() >= 21) return given;
    // Opset 18 has one number for each group.
    if (x.shape().rank() > 1 && x.shape()[1].is_known() && given.shape() == Shape{x.shape()[1]}) {
      return given;
    }
    const Symbol group_size = shape_of(x, {1, 2}) / options.groups;
    return reshape(detail::apply_to("Expand", {}, reshape(given, {-1, 1}), group_size), {-1});
  };
  const Symbol scale = for_each_channel(node.input(1));
  return group_norm(x, scale, for_each_channel(node.input(2)), options);
}

/// Whether `weights` has the axes of `x` from `axis` on, with none that might have to broadcast.
bool covers_last_axes(const Shape& weights, const Shape& x, std::int64_t axis) {
  if (!weights.has_rank()) return true;
  if (x.has_rank()) axis = resolve_axis(axis, x) - x.rank();
  if (axis != -weights.rank()) return false;
  for (int i = 0; i < weights.rank(); ++i) {
    const Dim dim = x.has_rank() ? x[x.rank() - weights.rank() + i] : Dim();
    if (weights[i] == Dim(1) && dim != Dim(1)) return false;
  }
  return true;
}

std::vector<Symbol> load_layer_norm(OnnxNode& node) {
  const LayerNormOptions options{node.get<std::int64_t>("axis", -1), epsilon_of(node)};
  const DType stash = read_stash_type(node);
  const Symbol x = node.input(0), scale = node.input(1);
  const Symbol given_bias = node.optional_input(2);
  const Symbol bias = given_bias.defined() ? given_bias : zeros_like(scale);
  const auto with_statistics = [&](const Symbol& y, const Symbol& normalised) {
    return std::vector{y, as_type(normalised.sibling(1), stash),
                       as_type(normalised.sibling(2), stash)};
  };

  if (covers_last_axes(scale.shape(), x.shape(), options.axis) &&
      covers_last_axes(bias.shape(), x.shape(), options.axis)) {
    const Symbol y = layer_norm(x, scale, bias, options);
    return with_statistics(y, y);
  }
  // ONNX lets the scale and the bias broadcast to x in any way.
  const Symbol ones = full(shape_of(x, {options.axis}), 1, x.dtype());
  const Symbol normalised = layer_norm(x, ones, zeros_like(ones), options);
  return with_statistics(normalised * scale + bias, normalised);
}

Symbol load_local_response_norm(OnnxNode& node) {
  return local_response_norm(node.input(0), {.size = node.get<std::int64_t>("size"),
                                             .alpha = node.get("alpha", 1e-4),
                                             .beta = node.get("beta", 0.75),
                                             .bias = node.get("bias", 1.0)});
}

/// The one element of a constant.
std::optional<double> number_in(const Symbol& value) {
  const Tensor& constant = value.node().constant;
  if (!constant.defined() || constant.size() != 1) return std::nullopt;
  return constant.to_doubles()[0];
}

std::vector<Symbol> load_dropout(OnnxNode& node) {
  const Symbol x = node.input(0);
  const Symbol all_kept = node.opset() < 10 ? ones_like(x) : ones_like(cast(x, DType::boolean));
  if (node.opset() < 12) {
    // Exporters leave it at its default, which says to train, and runtimes evaluate all the same.
    if (node.opset() < 7) node.ignore("is_test");
    return {dropout(x, node.get("ratio", 0.5)), all_kept};
  }
  const Tensor key = Tensor::from<std::int64_t>({2}, {node.get<std::int64_t>("seed", 0), 0});
  Symbol ratio = node.optional_input(1, OnnxRole::constant);
  if (!ratio.defined()) ratio = Tensor::scalar(0.5F);
  const Symbol trains = node.optional_input(2);
  if (!trains.defined() || number_in(trains) == 0) {
    const std::optional<double> number = number_in(ratio);
    return {number ? dropout(x, *number) : call_op("Dropout", DropoutOptions{}, x, ratio),
            all_kept};
  }
  const auto dropped = [&](const Symbol& value) {
    return call_op("RandomDropout", RandomDropoutOptions{}, value, key, where(trains, ratio, 0));
  };
  if (node.output_count() == 1) return {dropped(x)};
  const Symbol gains = dropped(ones_like(x));
  return {x * gains, not_equal(gains, 0)};
}

/// Writes a node that takes channels first, around one of Tarn's that may have them anywhere.
/// `write` gets the first input with its channels on axis 1.
OnnxValue on_channels_first(OnnxWriter& out, const std::function<OnnxValue(OnnxValue)>& write) {
  const Shape& x = out.source(0).shape();
  const norms::ChannelOptions options = norms::common_options(out.result().node().attributes);
  if (!x.has_rank() && options.axis.value_or(1) != 1) fail("needs the rank of its input");
  const int axis = x.has_rank() ? norms::channel_axis(options, x) : 1;
  if (axis == 1) return write(out.input(0));
  if (x.rank() < 2) fail("needs an input of two axes or more, but has {}", x);
  Dims axes;
  for (int i = 0; i < x.rank(); ++i) {
    if (i != axis) axes.push_back(i);
    if (axes.size() == 1) axes.push_back(axis);
  }
  const OnnxValue y = write(out.add("Transpose", {out.input(0)}, {{"perm", axes}}));
  return out.add("Transpose", {y}, {{"perm", AxisOrder(axes).inverse().axes()}});
}

OnnxValue save_batch_norm(OnnxWriter& out) {
  const auto& options = out.options<BatchNormOptions>();
  const OnnxValue bias = input_as(out, 2, out.source(1).dtype());
  OnnxSettings settings{{"epsilon", options.epsilon}, {"momentum", 1 - options.momentum}};
  return on_channels_first(out, [&](OnnxValue x) {
    if (out.input_count() > 3) {
      const OnnxValue variance = input_as(out, 4, out.source(3).dtype());
      return out.add("BatchNormalization", {x, out.input(1), bias, out.input(3), variance},
                     settings);
    }
    // Nothing reads the running statistics, but ONNX wants some.
    settings.emplace_back("training_mode", std::int64_t{1});
    const OnnxValue running_mean = out.write(zeros_like(out.source(1)));
    const OnnxValue running_variance = out.write(ones_like(out.source(1)));
    return out.add("BatchNormalization", {x, out.input(1), bias, running_mean, running_variance},
                   settings, 3)[0];
  });
}

OnnxValue save_sample_norm(OnnxWriter& out) {
  const norms::ChannelOptions options = norms::common_options(out.result().node().attributes);
  const bool has_groups = options.scope == norms::Scope::group;
  OnnxSettings settings{{"epsilon", options.epsilon}};
  if (has_groups) settings.emplace_back("num_groups", options.groups);
  const DType dtype = out.source(0).dtype();
  return on_channels_first(out, [&](OnnxValue x) {
    return out.add(has_groups ? "GroupNormalization" : "InstanceNormalization",
                   {x, input_as(out, 1, dtype), input_as(out, 2, dtype)}, settings);
  });
}

std::vector<OnnxValue> save_layer_norm(OnnxWriter& out) {
  const auto& options = out.options<LayerNormOptions>();
  std::vector<OnnxValue> outputs = out.add("LayerNormalization", out.inputs(),
                                           {{"axis", options.axis}, {"epsilon", options.epsilon}},
                                           out.uses(1) || out.uses(2) ? 3 : 1);
  // ONNX has no statistics in float64.
  for (std::size_t i = 1; i < outputs.size() && out.result().dtype() == DType::float64; ++i) {
    outputs[i] = out.add("Cast", {outputs[i]}, {{"to", DType::float64}});
  }
  return outputs;
}

OnnxValue ratio_of(OnnxWriter& out, int index, double option) {
  return index < out.input_count() ? out.input(index) : out.scalar(option, DType::float32);
}

OnnxValue save_dropout(OnnxWriter& out) {
  return out.add("Dropout", {out.input(0), ratio_of(out, 1, out.options<DropoutOptions>().ratio)});
}

OnnxValue save_random_dropout(OnnxWriter& out) {
  const Tensor& key = out.source(1).node().constant;
  if (!key.defined()) fail("ONNX has no dropout with a key that is not a constant");
  const OnnxValue ratio = ratio_of(out, 2, out.options<RandomDropoutOptions>().ratio);
  const std::vector<OnnxValue> dropped =
      out.add("Dropout", {out.input(0), ratio, out.constant(Tensor::scalar(true))},
              {{"seed", key.to_vector<std::int64_t>()[0]}}, 2);
  // ONNX Runtime removes a Dropout whose mask is unused, and wrongly so if its input is a constant.
  return out.add("Where", {dropped[1], dropped[0], out.scalar(0, out.result().dtype())});
}

}  // namespace

void add_norm_rows(OnnxTable& table) {
  table.add("BatchNormalization", load_batch_norm);
  table.add("InstanceNormalization", [](OnnxNode& node) {
    return instance_norm(node.input(0), node.input(1), node.input(2), {epsilon_of(node)});
  });
  table.add("GroupNormalization", load_group_norm);
  table.add("LayerNormalization", load_layer_norm);
  table.add("LRN", load_local_response_norm);
  table.add("Dropout", load_dropout);

  table.add_export("BatchNorm", save_batch_norm);
  table.add_export("BatchNormTraining", save_batch_norm);
  table.add_export("InstanceNorm", save_sample_norm);
  table.add_export("GroupNorm", save_sample_norm);
  table.add_export("LayerNorm", save_layer_norm);
  table.add_export("Dropout", save_dropout);
  table.add_export("RandomDropout", save_random_dropout);
}

}  // namespace tarn
