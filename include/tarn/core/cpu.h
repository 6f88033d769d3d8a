#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tarn {

/// How many threads kernels use unless told otherwise: OpenMP's choice, so `OMP_NUM_THREADS` and
/// the process's affinity hold.
int default_threads();

/// The instruction sets that both this build and this processor have, widest first.
std::vector<std::string> instruction_sets();

/// The instruction set that newly prepared kernels use. It starts as the widest.
std::string active_instruction_set();

/// Picks one of `instruction_sets()`, for tests and benchmarks. No other thread may be using Tarn.
void use_instruction_set(std::string_view name);

}  // namespace tarn
