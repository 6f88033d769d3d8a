#pragma once

// What a float32, channels-last Conv takes in on the CPU.

#include <cstddef>
#include <vector>

#include "tarn/graph/rewrite.h"

namespace tarn::cpu {

/// The Conv itself, or if it is pointwise and reads `relu(x * scale + shift)`, a form that works
/// that out as it loads x. It then reads the parts of a Concat where they lie.
Symbol with_prologue(const Symbol& conv, Device device);

/// FAbsorb
std::vector<Symbol> absorb_into_conv(const RewriteContext& reader, std::size_t input);

/// FLower
std::vector<Symbol> pack_conv_weights(const RewriteContext& context);

}  // namespace tarn::cpu
