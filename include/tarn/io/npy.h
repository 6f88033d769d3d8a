#pragma once

#include <filesystem>

#include "tarn/core/tensor.h"

namespace tarn {

/// Loads what `numpy.save` writes: any version, either byte order, C or Fortran order.
Tensor load_npy(const std::filesystem::path& path);

/// Saves a tensor from any device. The file appears whole or not at all.
/// NumPy has no bfloat16, so that is saved as float32, which holds every value exactly.
void save_npy(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace tarn
