#pragma once

#include <span>
#include <string>

#include "tarn/graph/symbol.h"
#include "tarn/io/safetensors.h"
#include "tarn/nn/weights.h"

namespace tarn::nn {

/// The current values of Variables, by name.
Safetensors snapshot(std::span<const Symbol> variables);

/// Gives each Variable the tensor of its name, if that fits.
WeightReport assign_by_name(std::span<const Symbol> variables, const Safetensors& contents,
                            const LoadWeightsOptions& options);

}  // namespace tarn::nn
