#pragma once

// A Model always evaluates. Training is another graph on the same Variables, made by the pass here,
// so the two cannot be mixed up.

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn {

struct TrainingOptions {
  /// An int64 vector of a seed and the step number. Random operators are pure functions of it, of
  /// their node's number and of each element's index.
  Symbol random_key{};
  /// Whether a Variable must stay as it is. By default none must.
  std::function<bool(const Variable&)> is_frozen{};
};

/// A node as the training pass shows it. Its inputs are in their training forms already.
struct TrainingContext {
  /// The node's first output.
  Symbol result;
  const TrainingOptions& training;
  /// Differs between the nodes of a graph, and is the same whenever that graph is built.
  std::int64_t node_number;
  /// Add to it the nodes that write Variables, such as running statistics.
  std::vector<Symbol>& updates;

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(result.node().attributes);
  }
  const Symbol& input(std::size_t index) const { return result.node().inputs[index]; }
  /// False for all but Variables.
  bool is_frozen(const Symbol& value) const;
};

/// The node's outputs while training, or none if they are as in evaluation.
struct FTrainingForm {
  using Value = std::function<std::vector<Symbol>(const TrainingContext&)>;
};

struct TrainingGraph {
  std::vector<Symbol> outputs;
  std::vector<Symbol> updates;
};

/// The training forms of `outputs`, on the same inputs and Variables.
TrainingGraph in_training(const std::vector<Symbol>& outputs, const TrainingOptions& options);

}  // namespace tarn
