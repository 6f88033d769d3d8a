#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "tarn/nn/trainer.h"

namespace tarn::nn {

/// The type of a parameter's gradient and optimiser state.
TensorType precise_type(const Symbol& parameter);

/// Which Variables are trained and how, and the optimiser's state for them.
class Parameters {
 public:
  Parameters(std::vector<Symbol> variables, const Optimizer& optimizer,
             const TrainerOptions& options);

  bool is_frozen(const Variable& variable) const { return frozen_.contains(&variable); }
  /// From the last layer to the first. Backward gives gradients in that order, so a graph that uses
  /// them in another keeps every activation's gradient alive.
  const std::vector<Symbol>& trained() const { return trained_; }
  const std::vector<Symbol>& variables() const { return variables_; }
  /// The Variables, and then the optimiser's state.
  std::vector<Symbol> with_state() const;
  const char* optimizer_name() const;

  /// Updates that fail for a gradient that is not finite. They must come before all others.
  std::vector<Symbol> checks(const std::vector<Symbol>& gradients) const;
  /// The nodes that clip and apply `gradients` times `scale`. There is a gradient for each of
  /// `trained()`; a parameter whose gradient is undefined is left alone.
  std::vector<Symbol> updates(const std::vector<Symbol>& gradients, const Symbol& controls,
                              Symbol scale) const;

 private:
  struct Slot {
    Optimizer optimizer;
    double rate_scale = 1;
    std::vector<Symbol> state{};
  };

  Symbol update(std::size_t index, const Symbol& gradient, const Symbol& controls,
                const Symbol& scale) const;

  std::vector<Symbol> variables_;
  std::optional<double> max_norm_;
  std::unordered_set<const Variable*> frozen_;
  std::vector<Symbol> trained_;
  std::vector<Slot> slots_;
};

}  // namespace tarn::nn
