#include "core/cuda/check.h"

#include "core/fail.h"

namespace tarn::gpu {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  fail("cannot {}: {} ({})", action, cudaGetErrorString(status), cudaGetErrorName(status));
}

}  // namespace tarn::gpu
