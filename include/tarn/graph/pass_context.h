#pragma once

#include <any>

#include "tarn/core/device.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// What every pass shows an operator's rule.
struct PassContext {
  /// The node's first output.
  Symbol result;
  Device device;

  const Node& node() const { return result.node(); }
  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(node().attributes);
  }
};

}  // namespace tarn
