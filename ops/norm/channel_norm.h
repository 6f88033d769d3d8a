#pragma once

// What batch, instance and group norm share: operators with a scale and a bias for each channel.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tarn/graph/rewrite.h"
#include "tarn/graph/training.h"

namespace tarn::norms {

/// What has statistics of its own.
enum class Scope : std::uint8_t {
  batch,     ///< each channel
  instance,  ///< each channel of each sample
  group,     ///< each group of channels of each sample
};

std::span<const std::string_view> enum_names(Scope);

/// The options of NormApply and NormBackward, which serve all three.
struct ChannelOptions {
  Scope scope = Scope::batch;
  std::int64_t groups = 1;
  double epsilon = 1e-5;
  std::optional<std::int64_t> axis{};
  /// A ReLU follows, after any residual. Backward, it follows at once, and dy is its output's.
  bool relu = false;

  bool operator==(const ChannelOptions&) const = default;
};

/// The options of any of these operators, in the common form.
ChannelOptions common_options(const Attributes& attributes);

/// Where the channels of `x` lie. It must have a rank.
int channel_axis(const ChannelOptions& options, const Shape& x);

/// Throws unless `epsilon` is finite and not negative.
void check_epsilon(double epsilon);

// The rules, in channel_rules.cc.

/// BatchNorm's FSimplify.
std::vector<Symbol> as_multiply_and_add(const RewriteContext& context);
/// BatchNorm's FTrainingForm.
std::vector<Symbol> with_batch_statistics(const TrainingContext& context);
/// The FAbsorb of every forward operator.
std::vector<Symbol> absorb_residual_or_relu(const RewriteContext& reader, std::size_t input);
/// NormApply's FRepeatable.
bool is_kept_for_backward(const RewriteContext& reader, const Symbol& y);
/// NormBackward's FFuse.
std::vector<Symbol> fuse_relu_gradient(const RewriteContext& context);

/// Adds LayerNorm and its backward operator.
void register_layer_norm(Registry& registry);

}  // namespace tarn::norms
