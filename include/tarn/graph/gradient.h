#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "tarn/graph/op.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// A node as the gradient pass shows it to its operator.
struct GradientContext {
  /// The node's first output.
  Symbol result;
  /// One for each output; undefined where no gradient flows into it. At least one is defined.
  std::span<const Symbol> output_gradients;
  /// One for each input: whether anything needs its gradient.
  std::vector<bool> needed;

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(result.node().attributes);
  }
  const Symbol& input(std::size_t index) const { return result.node().inputs[index]; }
  Symbol output(int index = 0) const { return result.sibling(index); }
  const Symbol& dy(std::size_t index = 0) const { return output_gradients[index]; }
};

/// The gradient of each input, built from registered operators. One that is undefined, or missing
/// at the end, is zero. It must not read sizes, which may be unknown until bind.
struct FGradient {
  using Value = std::function<std::vector<Symbol>(const GradientContext&)>;
};

/// The gradient pass. `seeds` holds the gradient of each output, or is empty; a seed that is
/// undefined or not given is all ones. Throws if an operator on a needed path has no gradient.
std::vector<Symbol> differentiate(const Registry& registry, const std::vector<Symbol>& outputs,
                                  const std::vector<Symbol>& with_respect_to,
                                  const std::vector<Symbol>& seeds);

}  // namespace tarn
