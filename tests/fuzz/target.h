#pragma once

// What a fuzzer defines, and what harness.cc gives it.

#include <cstddef>
#include <filesystem>
#include <span>

#include "tarn/core/tensor.h"

namespace tarn::fuzz {

/// Tries one input. It may throw Error; any other way to fail is a finding.
void try_input(std::span<const std::byte> bytes);

/// Whether an input that throws is still worth mutating. A model is not: each further change
/// would take it further from the kernels.
extern const bool keeps_refused_inputs;

/// A file in memory that holds these bytes until the next call.
std::filesystem::path file_of(std::span<const std::byte> bytes);

/// Lets the sanitizers see every element. They also catch a bool that is neither 0 nor 1.
void read_all(const Tensor& tensor);

}  // namespace tarn::fuzz
