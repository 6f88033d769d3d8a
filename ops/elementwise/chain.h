#pragma once

// Several element-wise functions in one pass over memory.

#include <optional>
#include <span>
#include <vector>

#include "ops/elementwise/plan.h"
#include "tarn/graph/rewrite.h"

namespace tarn::elementwise {

/// Steps on float32 that each give a value of the result's shape. The last gives the result.
struct Chain {
  static constexpr int most_steps = 8;
  static constexpr int most_inputs = most_steps * (max_operands - 1) + 1;

  struct Operand {
    bool is_step = false;
    /// Of an earlier step, or of one of the node's inputs.
    int index = 0;
  };
  struct Step {
    Formula formula;
    std::vector<Operand> operands;
  };

  std::vector<Step> steps;
};

/// How a chain walks over its inputs. Those of one shape move together, as one operand of a Plan.
struct ChainWalk {
  /// Nothing if the inputs broadcast in more ways than a Plan has operands.
  static std::optional<ChainWalk> of(std::span<const TensorType> inputs, const TensorType& result);

  Plan plan;
  /// For each input, its operand of the plan, or -1 for a single element.
  std::vector<int> operand_of;
};

/// The FFuse of element-wise operators: takes in the nodes that only this one reads.
std::vector<Symbol> fuse_chain(const RewriteContext& context);

}  // namespace tarn::elementwise
