#pragma once

// Inference on concrete shapes. It folds as it goes, because a shape may depend on a folded value
// and a folded value on a shape.

#include <span>
#include <vector>

#include "graph/passes/folding.h"
#include "tarn/graph/model.h"

namespace tarn {

/// A model's graph for one set of input types. Every shape in it is known, and every input among
/// FValueInputs is a constant. It shares only constants and Variables with the model.
struct BoundGraph {
  std::vector<Symbol> roots() const;
  /// Replaces each output and update with what `replacement` gives for it.
  template <class Replacement>
  void replace_roots(const Replacement& replacement) {
    for (Symbol& output : outputs) output = replacement(output);
    for (Symbol& update : updates) update = replacement(update);
  }

  std::vector<Symbol> inputs;
  std::vector<Symbol> outputs;
  std::vector<Symbol> updates;
};

/// The positions of the inputs whose elements decide some shape or axis.
std::vector<std::size_t> find_deciding_inputs(const Model& model);

/// `input_values` has a host tensor for each deciding input; the others are undefined.
BoundGraph bind_graph(const Model& model, std::span<const TensorType> input_types,
                      std::span<const Tensor> input_values, Folder& folder);

}  // namespace tarn
