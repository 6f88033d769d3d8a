#pragma once

#include "io/files.h"
#include "tarn/core/tensor.h"

namespace tarn {

/// `save_npy` without the commit, for files that must change together.
void write_npy(const Tensor& tensor, OutputFile& file);

}  // namespace tarn
