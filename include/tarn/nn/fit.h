#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "tarn/nn/data.h"
#include "tarn/nn/trainer.h"

namespace tarn::nn {

/// What `fit` writes to standard output.
enum class Progress : std::uint8_t {
  automatic,  ///< a bar for one process on a terminal, and otherwise lines
  bar,
  lines,  ///< one for each epoch, and one every half minute
  none,
};

struct FitOptions {
  std::int64_t epochs = 1;
  /// The ranks of a group share out each batch of this size.
  std::int64_t batch_size = 64;
  /// Leaves out a short last batch, on which a batch norm may not be able to train.
  bool drop_last = false;
  /// Evaluated after each epoch.
  std::optional<Dataset> validation{};
  /// For the order of the samples and their random transforms.
  std::uint64_t seed = 0;
  /// Threads that prepare batches ahead.
  int workers = 1;
  /// A CSV file with a row for each epoch.
  std::filesystem::path log{};
  /// Written after each epoch. If it exists, `fit` carries on from it, to the same bits as a run
  /// that never stopped.
  std::filesystem::path checkpoint{};
  /// Also writes it after every so many updates.
  std::int64_t checkpoint_every = 0;
  Progress progress = Progress::automatic;
  /// Called after each batch, on every rank.
  std::function<void(const Metrics&)> on_step{};
};

struct EpochRecord {
  /// Means over the epoch's batches, each as it was met.
  Metrics training{};
  std::optional<Metrics> validation{};
  /// That of the epoch's first update.
  double learning_rate = 0;
  /// Without validation.
  double seconds = 0;
};

/// A ready-made loop around `Trainer::step`. It gives every epoch, those before a resume included.
/// In a group, only rank 0 writes files and progress.
std::vector<EpochRecord> fit(Trainer& trainer, const Dataset& data, const FitOptions& options = {});

}  // namespace tarn::nn
