#pragma once

#include <optional>

#include "nn/trainer/buckets.h"
#include "nn/trainer/meter.h"
#include "nn/trainer/parameters.h"
#include "nn/trainer/program.h"
#include "tarn/graph/training.h"

namespace tarn::nn {

/// `rate`, if it can be a learning rate.
double checked_rate(double rate);

/// A Program that reports Metrics.
struct MeteredProgram {
  Meter meter;
  Program program;
};

/// The graphs for one Objective. Each is made when it is first needed.
struct Graphs {
  /// The model's inputs and the targets.
  std::vector<Symbol> batch;
  /// A scalar, in evaluation.
  Symbol loss;

  /// The whole step; or if there are `sums`, all of it up to them.
  std::optional<MeteredProgram> training{};
  /// Updates from `sums`.
  std::optional<Program> update{};
  /// With `sums`, the running statistics and what they held before `training`.
  std::vector<Port> old_statistics{};
  std::optional<MeteredProgram> evaluation{};
  std::map<std::vector<std::string>, Program> gradients{};
};

struct Trainer::State {
  State(const Model& to_train, std::vector<Symbol> variables, const Optimizer& optimizer,
        const TrainerOptions& given);

  int rank() const { return options.group ? options.group->rank() : 0; }
  int ranks() const { return options.group ? options.group->size() : 1; }

  // graphs.cc
  void use(const Objective& objective);
  /// Checks a batch, readies `graphs` and the small inputs for it, and gives its size.
  std::int64_t accept(std::span<const Tensor> batch);
  void build_training();
  /// Makes `first` end in `sums`, and gives the graph that updates from them.
  ProgramGraph split_at_sums(ProgramGraph& first, std::vector<Symbol> gradients,
                             const Symbol& weight);
  void build_evaluation();
  Program& gradient_program(const std::vector<std::string>& names);
  TrainingGraph training_form() const;

  // trainer.cc
  double scheduled_rate() const;
  void set_controls() const;
  Metrics run_training(std::span<const Tensor> batch);
  /// Joins what `work` gives on every rank. If it throws on any, this throws on all.
  template <class Work>
  Metrics on_all_ranks(const Work& work);
  Metrics add_to_sums(std::span<const Tensor> batch);
  void update_from_sums();
  void restore_statistics() const;
  void drop_waiting_batches();
  /// Gives every rank the values of rank 0.
  void share(const std::vector<Symbol>& variables) const;

  Model model;
  TrainerOptions options;
  Parameters parameters;
  /// Empty if the Trainer was given an Objective.
  Loss loss;
  std::optional<Graphs> graphs;

  double optimizer_rate;

  // What a checkpoint keeps, beside the Variables.
  /// From `set_learning_rate`.
  std::optional<double> chosen_rate;
  std::uint64_t seed;
  std::int64_t steps = 0;
  std::int64_t batches = 0;

  Port random_key = host_input("trainer/random_key", {{2}, DType::int64});
  Port samples = host_input("trainer/samples", {{}, DType::float64});
  Port controls = host_input("trainer/controls", {{2}, DType::float64});
  Port inverse_weight = host_input("trainer/inverse_weight", {{}, DType::float64});

  /// With accumulation or a group: the gradients so far, each times the weight of its batch.
  std::optional<Buckets> sums;
  /// With accumulation: the same without the latest batch, which may yet fail.
  std::optional<Buckets> earlier_sums;
  int waiting_batches = 0;
  double waiting_weight = 0;
  MetricsExchange exchange;
};

}  // namespace tarn::nn
