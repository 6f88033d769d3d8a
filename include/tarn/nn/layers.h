#pragma once

// Layers create their parameters, with PyTorch's names and shapes, and take their input sizes from
// the Symbol that they are given. `dense(x, "fc", 10)` makes "fc.weight" and "fc.bias", and names
// its result "fc".

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tarn/graph/symbol.h"
#include "tarn/ops/pool_options.h"

namespace tarn::nn {

/// How weights start. Fans are counted as in PyTorch.
enum class Init : std::uint8_t {
  standard,         ///< PyTorch's default: uniform within 1 / sqrt(fan_in), for the bias too
  kaiming_uniform,  ///< variance 2 / fan_in; this and the rest have a zero bias
  kaiming_normal,
  xavier_uniform,  ///< variance 2 / (fan_in + fan_out)
  xavier_normal,
  normal,  ///< variance 1
  zeros,
};

/// A parameter's first value follows from its name and this seed alone, which starts as 0. It holds
/// for the layers that this thread makes from now on.
void seed_layers(std::uint64_t seed);

/// A layer's name, which remembers the Variables made under it. Use one Scope twice to share them:
///
///     const nn::Scope tower = "tower";
///     auto encode = [&](Symbol x) { return nn::dense(x, tower / "fc", 64); };
class Scope {
 public:
  Scope(std::string name);
  Scope(const char* name) : Scope(std::string(name)) {}

  const std::string& name() const { return name_; }
  /// The scope "NAME.child".
  Scope operator/(const std::string& child) const;

  /// The parameter "NAME.leaf", which is made unless this scope has it.
  Symbol weights(const std::string& leaf, const TensorType& type, Init init) const;
  /// The same with every element set to `value`; a buffer if it is not `trainable`.
  Symbol filled(const std::string& leaf, const TensorType& type, double value,
                bool trainable = true) const;
  /// The parameter "NAME.bias", for weights of the given shape.
  Symbol bias(const TensorType& type, const Dims& weights, Init init) const;
  /// Names a layer's result NAME, and those of later uses "NAME#2" and so on.
  Symbol result(const Symbol& value) const;

 private:
  struct Made {
    std::map<std::string, Symbol> variables;
    std::map<std::string, int> uses;
  };

  std::string path(const std::string& leaf) const;
  Symbol variable(const std::string& leaf, const TensorType& type, bool trainable,
                  const std::function<Tensor()>& first_value) const;

  std::string name_;
  std::shared_ptr<Made> made_;
};

struct DenseOptions {
  bool bias = true;
  Init init = Init::standard;
};

/// `x * weight^T + bias` on the last axis. The weight is (features, inputs).
Symbol dense(const Symbol& x, const Scope& scope, std::int64_t features,
             const DenseOptions& options = {});

/// The kernel has one size for each spatial axis. So has each other list, unless it is empty.
struct ConvLayerOptions {
  std::int64_t channels = 0;  ///< of the result
  Dims kernel{};
  Dims stride{};
  Dims pad{};
  Dims dilation{};
  Dims output_padding{};  ///< for `conv_transpose`
  PoolConvention convention = PoolConvention::valid;
  std::int64_t groups = 1;
  bool bias = true;
  Init init = Init::standard;
};

/// On (N, C, spatial...), with 1 to 3 spatial axes. The weight is (channels, C / groups,
/// kernel...).
Symbol conv(const Symbol& x, const Scope& scope, const ConvLayerOptions& options);
/// The weight is (C, channels / groups, kernel...).
Symbol conv_transpose(const Symbol& x, const Scope& scope, const ConvLayerOptions& options);

struct BatchNormLayerOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< each batch's share in the running statistics
};

/// Also makes the buffers "running_mean" and "running_var". Training uses each batch's statistics
/// and updates those; evaluation, export and a frozen layer use them as they are.
Symbol batch_norm(const Symbol& x, const Scope& scope, const BatchNormLayerOptions& options = {});

struct LayerNormLayerOptions {
  std::int64_t axes = 1;  ///< how many of the last axes to normalise over
  double epsilon = 1e-5;
};

Symbol layer_norm(const Symbol& x, const Scope& scope, const LayerNormLayerOptions& options = {});
Symbol group_norm(const Symbol& x, const Scope& scope, std::int64_t groups, double epsilon = 1e-5);

/// In training, zeroes each element with the chance `ratio`. Otherwise it does nothing.
Symbol dropout(const Symbol& x, double ratio = 0.5);

struct EmbeddingOptions {
  Init init = Init::normal;
  DType dtype = DType::float32;
};

/// The rows that integer `indices` pick from a weight of (count, features). An index outside
/// 0 to `count` - 1 makes the run throw.
Symbol embedding(const Symbol& indices, const Scope& scope, std::int64_t count,
                 std::int64_t features, const EmbeddingOptions& options = {});

}  // namespace tarn::nn
