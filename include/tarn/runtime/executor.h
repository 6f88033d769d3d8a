#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/core/device.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/model.h"

namespace tarn {

struct ExecutorOptions {
  Device device{};
  int threads = 0;  ///< 0 for `default_threads()`
  /// Choose layouts, fuse operators and pack weights. Without it, each node runs as it was written.
  bool optimize = true;
  /// Lets a GPU round the factors of float32 convolutions and matrix products to TF32's 11 bits.
  bool allow_tf32 = false;
  /// The caller's stream, on which the caller then orders all work. By default the executor makes
  /// its own, and orders it with eager operators and with other executors.
  std::optional<Stream> stream{};
  /// Plans that were used least recently are dropped beyond this. The newest always stays.
  std::size_t plan_cache_bytes = std::size_t{64} << 20;
  /// Time every kernel, for `profile()`. On a GPU this waits for each.
  bool profile = false;
};

/// What binding a model to input types came to.
struct PlanSummary {
  std::vector<TensorType> outputs;
  int kernel_count = 0;
  /// Intermediate values and scratch, after reuse.
  std::size_t arena_bytes = 0;
};

/// The time spent in one node.
struct ProfileEntry {
  std::string node;
  std::string op;
  /// The variant that ran, with its instruction set.
  std::string kernel;
  std::int64_t calls = 0;
  double total_seconds = 0;
};

/// Runs a Model on a device.
///
/// The first run with some input types binds a plan; later ones allocate nothing but the outputs
/// they return. An executor serves one thread at a time, and making another is cheap.
class Executor {
 public:
  explicit Executor(Model model, const ExecutorOptions& options = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// Inputs are in the model's order, on the host or on the executor's device. The outputs are on
  /// the device if any input is, and otherwise on the host.
  std::vector<Tensor> run(std::span<const Tensor> inputs);
  template <std::same_as<Tensor>... Tensors>
  std::vector<Tensor> run(const Tensors&... inputs) {
    return run(std::span<const Tensor>(std::array<Tensor, sizeof...(inputs)>{inputs...}));
  }
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs);

  /// Writes into the caller's tensors, which must overlap neither the inputs nor each other.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  /// Binds a plan ahead of the first run.
  PlanSummary prepare(const std::vector<TensorType>& inputs);
  /// The same, also for a model in which the values of some inputs decide shapes.
  PlanSummary prepare_for(std::span<const Tensor> inputs);

  const Model& model() const;
  std::size_t cached_plan_count() const;

  /// Times since the last reset, in the order in which the nodes first ran.
  std::vector<ProfileEntry> profile() const;
  void reset_profile();

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace tarn
