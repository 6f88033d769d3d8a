#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "tarn/graph/kernel.h"

namespace tarn::gpu {

/// A kernel parameter through which its threads report bad data, like KernelCall::fail.
class FailureReport {
 public:
  explicit FailureReport(const KernelCall& call) : status_(call.status), code_(call.failure_code) {}

  /// The first report of a run is kept.
  __device__ void fail(std::int64_t value) const {
    if (atomicCAS(&status_->code, 0, code_) == 0) status_->value = value;
  }

  /// Whether an earlier kernel of the run has failed, in which case no state may be written.
  __device__ bool has_failed() const { return status_ != nullptr && status_->code != 0; }

 private:
  Status* status_;
  std::int32_t code_;
};

}  // namespace tarn::gpu
