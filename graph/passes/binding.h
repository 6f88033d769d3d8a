#pragma once

// Inference on concrete shapes and constant folding. They are one pass, because a shape may depend
// on a folded value and a folded value on a shape.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tarn/graph/kernel.h"
#include "tarn/graph/model.h"

namespace tarn {

/// For each value of the graph, whether its elements decide some shape or axis.
std::vector<bool> find_deciding_values(const Graph& graph);

struct VariableVersion {
  const Variable* variable;
  std::uint64_t version;
};

/// A model's graph for one set of input types.
class Binding {
 public:
  /// `input_values` has a host tensor for each deciding input; the others are undefined.
  Binding(const Model& model, std::span<const TensorType> input_types,
          std::span<const Tensor> input_values, Mode mode, int threads);

  const TensorType& type(const Symbol& value) const { return facts(value).type; }
  std::vector<TensorType> input_types(const Node& node) const;
  std::vector<TensorType> output_types(const Symbol& result) const;
  /// The tensors of the node's FValueInputs. The others are undefined.
  std::vector<Tensor> host_values(const Node& node);

  /// Whether the value is known without a run.
  bool is_fixed(const Symbol& value) const { return facts(value).is_fixed; }
  /// Whether a fixed value is the same in every binding, so that plans share its memory.
  bool is_shared(const Symbol& value) const { return facts(value).is_shared; }
  /// A fixed value, computed now unless this or another plan has it already.
  std::shared_ptr<Variable> fold(const Symbol& value);
  /// The binding holds only while these stay as they are.
  const std::vector<VariableVersion>& folded_variables() const { return folded_variables_; }

 private:
  struct Facts {
    TensorType type;
    bool is_fixed = false;
    bool is_shared = false;
    /// That of the newest Variable that it is computed from.
    std::uint64_t version = 0;
    std::shared_ptr<Variable> value;
  };

  const Facts& facts(const Symbol& value) const { return facts_[graph_.id(value)]; }
  Facts& facts(const Symbol& value) { return facts_[graph_.id(value)]; }
  void bind_leaves(const Model& model, std::span<const TensorType> input_types,
                   std::span<const Tensor> input_values);
  void bind_op(const Symbol& result, const std::vector<bool>& deciding);
  bool find_folded(const Symbol& value);
  Tensor evaluate(const Symbol& value);

  const Graph& graph_;
  FoldCache& cache_;
  Mode mode_;
  int threads_;
  std::vector<Facts> facts_;
  std::vector<VariableVersion> folded_variables_;
};

}  // namespace tarn
