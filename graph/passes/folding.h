#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/recipe.h"
#include "tarn/graph/model.h"

namespace tarn {

struct VariableVersion {
  const Variable* variable;
  std::uint64_t version;
};

/// Computes, on demand, the values of a bound graph that need no run: those made from constants,
/// shapes and the Variables that the model does not write.
class Folder {
 public:
  Folder(const Model& model, int threads);

  /// Whether `fold` can give the value.
  bool is_known(const Symbol& value) { return facts(value).is_known; }
  /// Whether it is also worth keeping, so that no run computes it.
  bool is_fixed(const Symbol& value) { return facts(value).is_fixed; }
  /// Whether a known value is the same for any inputs, so that plans share its memory.
  bool is_shared(const Symbol& value) { return facts(value).is_shared; }
  /// Tells that a constant holds for this bind alone.
  void mark_unshared(const Symbol& constant) { facts(constant).is_shared = false; }

  /// A known value, computed now unless this or another plan has it already.
  std::shared_ptr<Variable> fold(const Symbol& value);
  /// What has been folded holds only while these stay as they are.
  const std::vector<VariableVersion>& folded_variables() const { return folded_variables_; }

 private:
  struct Facts {
    /// Keeps the node, and so its address, from being reused.
    Symbol result;
    bool is_known = false;
    bool is_fixed = false;
    bool is_shared = false;
    bool was_dropped = false;
    std::optional<Recipe> recipe{};
    std::vector<std::shared_ptr<Variable>> values{};
  };

  /// A value to compute, and those that are no longer needed after it.
  struct Step {
    Symbol value;
    std::vector<Symbol> spent{};
  };

  Facts& facts(const Symbol& value);
  Facts examine(const Symbol& result) const;
  Recipe recipe(const Symbol& value);
  std::shared_ptr<Variable>& held(const Symbol& value);
  bool find_folded(const Symbol& value);
  std::vector<Step> steps_toward(const Symbol& value);
  Tensor evaluate(const Symbol& value);

  FoldCache& cache_;
  int threads_;
  std::unordered_set<const Variable*> written_;
  std::unordered_map<const Node*, Facts> facts_;
  std::vector<VariableVersion> folded_variables_;
};

}  // namespace tarn
