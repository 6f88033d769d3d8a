#pragma once

// How operators take part in the layout pass. The pass lets each value lie in memory in an order of
// its own, and moves elements only where a reader needs another order.

#include <cstddef>
#include <functional>
#include <vector>

#include "tarn/core/axis_order.h"
#include "tarn/graph/pass_context.h"

namespace tarn {

/// A value, held as `memory`, which has its axes in `order`.
struct Arranged {
  Symbol memory;
  AxisOrder order;
};

/// A node as the layout pass shows it. Every shape is known, and no value names a Layout.
///
/// Its `result` is in the plain order. Take types, options and the constants of FValueInputs from
/// it, but build only on what `input` gives.
class LayoutContext : public PassContext {
 public:
  /// An input's shape in the plain order.
  Dims shape(std::size_t index) const { return node().inputs[index].shape().sizes(); }

  /// How an input lies now, so that reading it costs nothing.
  virtual const Arranged& present(std::size_t index) const = 0;
  /// An input in the given order, moved if need be. One of a lower rank first gets leading axes of
  /// size 1, as in broadcasting. Moving a fixed or shape-only input costs nothing in a run.
  virtual Symbol input(std::size_t index, const AxisOrder& order) const = 0;
  /// An input in the plain order.
  Symbol input(std::size_t index) const;
  /// Whether an input is computed once, at bind.
  virtual bool is_fixed(std::size_t index) const = 0;

  /// The order in which the largest of the inputs lies, of those that have the highest rank.
  AxisOrder leading_order() const;
  /// The same operator with other options, and with every input and output in one order, apart from
  /// FValueInputs. Nothing if the order is the plain one.
  std::vector<Arranged> throughout(const AxisOrder& order, Attributes attributes) const;

 protected:
  ~LayoutContext() = default;
};

/// Builds the node's outputs from its inputs, each in the order that suits the operator. Without an
/// entry, or if it gives nothing, all are in the plain order.
struct FCorrectLayout {
  using Value = std::function<std::vector<Arranged>(const LayoutContext&)>;
};

}  // namespace tarn
