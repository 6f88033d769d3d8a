#pragma once

#include <span>
#include <string>

#include "tarn/graph/symbol.h"
#include "tarn/io/safetensors.h"
#include "tarn/nn/weights.h"

namespace tarn::nn {

/// The current values of Variables, by name.
Safetensors snapshot(std::span<const Symbol> variables);

/// What must hold, or else nothing is assigned and it is an Error.
enum class Strictness : std::uint8_t {
  none,
  every_variable,
  exact,  ///< also no other tensors, and no conversions
};

/// Gives each Variable the tensor of its name, if that fits.
WeightReport assign_by_name(std::span<const Symbol> variables, const Safetensors& contents,
                            Strictness strictness);

}  // namespace tarn::nn
