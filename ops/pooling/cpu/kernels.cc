#include "ops/pooling/cpu/kernels.h"

#include "core/fail.h"

namespace tarn::pooling::cpu {

Kernel prepare_forward(const KernelSpec&) { fail("has no CPU kernel yet"); }
Kernel prepare_backward(const KernelSpec&) { fail("has no CPU kernel yet"); }
Kernel prepare_backward_from_workspace(const KernelSpec&) { fail("has no CPU kernel yet"); }

}  // namespace tarn::pooling::cpu
