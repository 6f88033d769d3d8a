#include "core/cuda/launch.h"

namespace tarn::gpu {

int multiprocessor_count(Device device) {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device.index),
        "count the GPU's multiprocessors");
  return count;
}

}  // namespace tarn::gpu
