#include "tarn/core/backend.h"

#include <dlfcn.h>

#include <string>

#include "core/cpu_backend.h"
#include "core/fail.h"

namespace tarn {
namespace {

/// The CUDA library's entry point. It registers its kernels and gives the back end of one GPU.
using CudaEntry = Backend*(int index);

/// The CUDA library lies beside this one. A run path would not do, because AddressSanitizer makes
/// the call to dlopen from a library of its own.
std::string cuda_library_path() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&cuda_library_path), &own);
  const std::string own_path = own.dli_fname != nullptr ? own.dli_fname : "";
  return own_path.substr(0, own_path.rfind('/') + 1) + "libtarn_cuda.so";
}

CudaEntry* load_cuda() {
  constexpr const char* entry_name = "tarn_cuda_backend";
  void* entry = dlsym(RTLD_DEFAULT, entry_name);
  if (entry == nullptr) {
    void* const library = dlopen(cuda_library_path().c_str(), RTLD_NOW);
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
