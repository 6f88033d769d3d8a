#include "tarn/core/backend.h"

#include <dlfcn.h>

#include "core/cpu_backend.h"
#include "core/fail.h"

namespace tarn {
namespace {

/// The CUDA library's entry point. It registers its kernels and gives the back end of one GPU.
using CudaEntry = Backend*(int index);

CudaEntry* load_cuda() {
  constexpr const char* entry_name = "tarn_cuda_backend";
  void* entry = dlsym(RTLD_DEFAULT, entry_name);
  if (entry == nullptr) {
    void* const library = dlopen("libtarn_cuda.so", RTLD_NOW);
    if (library != nullptr) entry = dlsym(library, entry_name);
  }
  if (entry == nullptr) fail("cannot load Tarn's CUDA back end: {}", dlerror());
  return reinterpret_cast<CudaEntry*>(entry);
}

}  // namespace

Backend& Backend::of(Device device) {
  if (device.is_cpu()) return cpu_backend();
  static CudaEntry* const cuda_backend = load_cuda();
  return *cuda_backend(device.index);
}

}  // namespace tarn
