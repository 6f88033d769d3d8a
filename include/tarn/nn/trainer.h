#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/nn/data.h"
#include "tarn/nn/losses.h"
#include "tarn/nn/optimizers.h"
#include "tarn/runtime/executor.h"
#include "tarn/runtime/process_group.h"

namespace tarn::nn {

// A pattern picks Variables by name. "layer1" picks that name and all that start with "layer1.",
// and `*` stands for any text, as in "*.bias". A pattern that picks nothing is an Error.

/// Other settings for some parameters. Where several apply, the last that sets a field decides it.
struct ParameterRule {
  std::string pattern{};
  std::optional<double> rate_scale{};  ///< multiplies the learning rate
  std::optional<double> weight_decay{};
};

struct TrainerOptions {
  Schedule schedule{};
  /// Scales the gradients down if their joint L2 norm is above this.
  std::optional<double> max_gradient_norm{};
  /// Updates after this many batches, as if they had been one.
  int accumulate = 1;
  /// Patterns of Variables that stay as they are.
  std::vector<std::string> frozen{};
  /// Patterns. If there are any, all other Variables are frozen.
  std::vector<std::string> train_only{};
  std::vector<ParameterRule> rules{};
  /// For dropout.
  std::uint64_t seed = 0;
  /// Data-parallel training, as in `.group = mpi::world()`. Every rank starts from the Variables of
  /// rank 0, and all must make the same calls, each with its own share of a batch.
  std::shared_ptr<ProcessGroup> group{};
  ExecutorOptions executor{};
};

/// A loss that is any expression of a model's values, of further inputs and of further parameters.
struct Objective {
  Symbol loss{};
  /// The further inputs. In a batch, they follow those of the model.
  std::vector<Symbol> targets{};
};

/// Means over some samples.
struct Metrics {
  double loss = 0;
  /// From 0 to 1, if the loss has a cross-entropy in it.
  std::optional<double> accuracy{};
  std::int64_t samples = 0;
  /// What the loss is a mean over: the samples, or for a cross-entropy the weights of its labels.
  double weight = 0;
  /// What the accuracy is a mean over: the labels that are not ignored.
  double labels = 0;

  /// Takes in more samples.
  Metrics& operator+=(const Metrics& other);
};

/// Text of your own in a checkpoint, such as the position in the data.
using Notes = std::map<std::string, std::string>;

/// Trains a Model's Variables in place. The Model itself always evaluates, so its executors and
/// `save_onnx` see the new weights, with running statistics and without dropout.
///
/// A batch is one tensor for each of the model's inputs, and then the targets.
class Trainer {
 public:
  Trainer(const Model& model, Loss loss, const Optimizer& optimizer,
          const TrainerOptions& options = {});
  Trainer(const Model& model, const Objective& objective, const Optimizer& optimizer,
          const TrainerOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Runs forward, backward and the update, and allocates nothing once it has seen the shapes. If
  /// it throws, as for a bad label or a loss or gradient that is not finite, no Variable or count
  /// has changed.
  Metrics step(std::span<const Tensor> batch);
  template <std::same_as<Tensor>... Tensors>
  Metrics step(const Tensors&... batch) {
    return step(std::array<Tensor, sizeof...(batch)>{batch...});
  }
  /// Updates now, if fewer than `accumulate` batches are waiting.
  void flush();

  /// The loss's gradients in training, for the named Variables or inputs, and by default for the
  /// parameters that are not frozen. They are on the device. It changes nothing, and asks no other
  /// rank.
  std::map<std::string, Tensor> gradients(const std::vector<Tensor>& batch,
                                          const std::vector<std::string>& names = {});

  /// With running statistics and without dropout. It asks no other rank.
  Metrics evaluate(std::span<const Tensor> batch);
  template <std::same_as<Tensor>... Tensors>
  Metrics evaluate(const Tensors&... batch) {
    return evaluate(std::array<Tensor, sizeof...(batch)>{batch...});
  }
  /// The same on a whole data set, which the ranks share out.
  Metrics evaluate(const Dataset& data, std::int64_t batch_size = 256);

  /// Writes a checkpoint, whole or not at all. In a group, only rank 0 does.
  void save(const std::filesystem::path& path, const Notes& notes = {}) const;
  /// Carries on from a checkpoint. In a group, only rank 0 reads it.
  Notes load(const std::filesystem::path& path);
  /// The same if the file exists. `check` sees the notes before anything changes, and may throw.
  std::optional<Notes> resume(const std::filesystem::path& path,
                              const std::function<void(const Notes&)>& check = {});

  /// How many updates have been made.
  std::int64_t steps() const;
  /// That of the next update, with the schedule applied.
  double learning_rate() const;
  /// Replaces the optimiser's, which the schedule then multiplies.
  void set_learning_rate(double rate);

  const Model& model() const;
  const TrainerOptions& options() const;
  /// 0 without a group.
  int rank() const;
  int ranks() const;
  /// The executor of forward and backward, for its profile. There is one after the first step.
  Executor& executor();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::nn
