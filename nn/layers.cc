#include "tarn/nn/layers.h"

#include "core/fail.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/conv_transpose.h"
#include "tarn/ops/dropout.h"
#include "tarn/ops/loss.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/rearrange.h"

namespace tarn::nn {
namespace {

/// Names what `build` gives, or the layer in its errors.
Symbol layer(const char* kind, const Scope& scope, const std::function<Symbol()>& build) {
  return scope.result(with_context([&] { return node_label(kind, scope.name()); }, build));
}

/// A negative axis counts from the end.
std::int64_t size_along(const Symbol& x, std::int64_t axis) {
  const Shape& shape = x.shape();
  const auto position = axis < 0 ? axis + shape.rank() : axis;
  if (position < 0 || position >= shape.rank() || !shape[static_cast<int>(position)].is_known()) {
    fail("needs to know the size of axis {} of its input, which is {}", axis, shape);
  }
  return shape[static_cast<int>(position)].size();
}

std::int64_t channels_of(const Symbol& x) {
  const Layout& layout = x.shape().layout();
  return size_along(x, layout.empty() ? 1 : layout.axis_of('C'));
}

std::int64_t positive(const char* name, std::int64_t value) {
  if (value <= 0) fail("{} must be positive, but is {}", name, value);
  return value;
}

/// (whole, grouped / groups, kernel...)
Dims filter_shape(std::int64_t whole, std::int64_t grouped, const ConvLayerOptions& options) {
  positive("channels", options.channels);
  if (options.kernel.empty()) fail("needs a kernel");
  if (grouped % positive("groups", options.groups) != 0) {
    fail("{} channels do not make {} groups", grouped, options.groups);
  }
  Dims shape{whole, grouped / options.groups};
  for (const std::int64_t size : options.kernel) shape.push_back(positive("the kernel", size));
  return shape;
}

template <class Options>
Symbol convolve(const char* op, Options window, const Symbol& x, const Scope& scope,
                const Dims& shape, const ConvLayerOptions& options) {
  window.stride = options.stride;
  window.dilation = options.dilation;
  window.pad = options.pad;
  window.convention = options.convention;
  window.groups = options.groups;
  const Symbol weights = scope.weights("weight", {shape, x.dtype()}, options.init);
  if (!options.bias) return call_op(op, window, x, weights);
  return call_op(op, window, x, weights,
                 scope.bias({{options.channels}, x.dtype()}, shape, options.init));
}

}  // namespace

Symbol dense(const Symbol& x, const Scope& scope, std::int64_t features,
             const DenseOptions& options) {
  return layer("dense", scope, [&] {
    const Dims shape{positive("features", features), size_along(x, -1)};
    const Symbol weights = scope.weights("weight", {shape, x.dtype()}, options.init);
    if (!options.bias) return linear(x, weights);
    return linear(x, weights, scope.bias({{features}, x.dtype()}, shape, options.init));
  });
}

Symbol conv(const Symbol& x, const Scope& scope, const ConvLayerOptions& options) {
  return layer("conv", scope, [&] {
    if (!options.output_padding.empty()) fail("output_padding is for conv_transpose");
    return convolve("Conv", ConvOptions{}, x, scope,
                    filter_shape(options.channels, channels_of(x), options), options);
  });
}

Symbol conv_transpose(const Symbol& x, const Scope& scope, const ConvLayerOptions& options) {
  return layer("conv_transpose", scope, [&] {
    return convolve("ConvTranspose", ConvTransposeOptions{.output_padding = options.output_padding},
                    x, scope, filter_shape(channels_of(x), options.channels, options), options);
  });
}

Symbol batch_norm(const Symbol& x, const Scope& scope, const BatchNormLayerOptions& options) {
  return layer("batch_norm", scope, [&] {
    const TensorType type{{channels_of(x)}, x.dtype()};
    return tarn::batch_norm(x, scope.filled("weight", type, 1), scope.filled("bias", type, 0),
                            scope.filled("running_mean", type, 0, /*trainable=*/false),
                            scope.filled("running_var", type, 1, /*trainable=*/false),
                            {.epsilon = options.epsilon, .momentum = options.momentum});
  });
}

Symbol layer_norm(const Symbol& x, const Scope& scope, const LayerNormLayerOptions& options) {
  return layer("layer_norm", scope, [&] {
    TensorType type{{}, x.dtype()};
    for (auto axis = -positive("axes", options.axes); axis < 0; ++axis) {
      type.shape.push_back(size_along(x, axis));
    }
    return tarn::layer_norm(x, scope.filled("weight", type, 1), scope.filled("bias", type, 0),
                            {.axis = -options.axes, .epsilon = options.epsilon});
  });
}

Symbol group_norm(const Symbol& x, const Scope& scope, std::int64_t groups, double epsilon) {
  return layer("group_norm", scope, [&] {
    const TensorType type{{channels_of(x)}, x.dtype()};
    return tarn::group_norm(x, scope.filled("weight", type, 1), scope.filled("bias", type, 0),
                            {.groups = groups, .epsilon = epsilon});
  });
}

Symbol dropout(const Symbol& x, double ratio) { return tarn::dropout(x, ratio); }

Symbol embedding(const Symbol& indices, const Scope& scope, std::int64_t count,
                 std::int64_t features, const EmbeddingOptions& options) {
  return layer("embedding", scope, [&] {
    const Dims shape{positive("count", count), positive("features", features)};
    // To `gather`, a negative index counts from the end. Here it is a mistake, such as padding.
    const Symbol rows = check_range(indices, {"an index", 0, static_cast<double>(count - 1)});
    return gather(scope.weights("weight", {shape, options.dtype}, options.init), rows);
  });
}

}  // namespace tarn::nn
