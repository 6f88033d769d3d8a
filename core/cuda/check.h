#pragma once

#include <cuda_runtime.h>

namespace tarn::gpu {

/// Throws an Error unless `status` is success. `action` completes "cannot ...".
void check(cudaError_t status, const char* action);

}  // namespace tarn::gpu
