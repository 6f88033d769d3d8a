#pragma once

// How operators take part in optimisation. At bind, the executor runs one pass for each table here,
// in this order: FWidens, FSimplify, FCorrectLayout (see layout_choice.h), FAbsorb, FFuse, FLower.

#include <cstddef>
#include <functional>
#include <vector>

#include "tarn/graph/pass_context.h"

namespace tarn {

/// A node as a rule sees it. Its inputs are rewritten already, every shape is known, and its
/// FValueInputs are constants. Nodes that are folded, and those that write state, are not shown.
class RewriteContext : public PassContext {
 public:
  const Symbol& input(std::size_t index) const { return node().inputs[index]; }
  Symbol output(int index = 0) const { return result.sibling(index); }

  /// Whether the value is computed once, at bind. So is what a rule builds from such values alone.
  virtual bool is_fixed(const Symbol& value) const = 0;
  /// The elements of a fixed value, or an undefined tensor for any other.
  virtual Tensor constant(const Symbol& value) const = 0;
  /// How many kernel inputs and model outputs read the value, this node's included.
  virtual int readers(const Symbol& value) const = 0;

 protected:
  ~RewriteContext() = default;
};

/// Gives one value of the same shape and element type for each output, or none to leave the node.
/// One that nothing reads may be undefined or missing at the end. A pass does not show a rule's new
/// nodes to other rules, but later passes do.
///
/// An operator that only rules create needs no Registry. Give its options `==` and a field for each
/// member, so that plans can share what is folded from it.
using Rewrite = std::function<std::vector<Symbol>(const RewriteContext&)>;

/// Lets a CPU run the operator in float32 where the graph has 16-bit floats. A region starts at an
/// operator that leads and has a fixed operand, and is rounded only where it ends.
struct FWidens {
  struct Value {
    bool leads = false;
    /// For an operator whose result can depend on the type by more than rounding.
    bool (*unless)(const Node&) = nullptr;
  };
};

/// A plainer or cheaper form of the node, before layouts are chosen.
struct FSimplify {
  using Value = Rewrite;
};

/// Lets an operator take in the only reader of its output, as a convolution takes in a ReLU. The
/// context shows that reader, and the index says which of its inputs this operator gives.
struct FAbsorb {
  using Value = std::function<std::vector<Symbol>(const RewriteContext& reader, std::size_t input)>;
};

/// Joins the node with those that give its inputs, where FAbsorb has left them.
struct FFuse {
  using Value = Rewrite;
};

/// The form in which a device runs the node, such as one that reads packed weights.
struct FLower {
  using Value = Rewrite;
};

/// Set by operators whose results are worth folding, however much larger than their inputs.
struct FPacksWeights {
  using Value = bool;
};

}  // namespace tarn
