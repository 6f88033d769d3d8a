#include "ops/cuda/families.h"

#include <cuda_runtime.h>

namespace tarn::gpu {

void register_kernels(Registry& registry) {
  // Tarn's own kernels.
  register_elementwise(registry);
  register_conv(registry);
  register_gather(registry);
  register_layout(registry);
  register_norm(registry);
  register_dropout(registry);
  register_quantize(registry);
  register_loss(registry);
  gpu::register_optimizer(registry);
  register_reduce(registry);
  register_resize(registry);
  register_softmax(registry);
  register_unpooling(registry);
  gpu::register_pooling(registry);

#ifndef TARN_CUDA_STAND_IN
  // Calls of cuDNN and cuBLAS.
  register_matmul(registry);
#endif
}

}  // namespace tarn::gpu
