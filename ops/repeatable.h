#pragma once

#include <functional>

#include "tarn/graph/rewrite.h"

namespace tarn {

/// Whether a backward operator that reads this value had better compute it again: that is cheap,
/// and needs only what the backward pass keeps alive anyway.
struct FRepeatable {
  using Value = std::function<bool(const RewriteContext& reader, const Symbol& value)>;
};

}  // namespace tarn
