#pragma once

#include <filesystem>

#include "tarn/core/tensor.h"

namespace tarn {

/// Loads an IDX file, the format of MNIST and Fashion-MNIST, gzipped or not.
Tensor load_idx(const std::filesystem::path& path);

}  // namespace tarn
