#pragma once

#include "tarn/runtime/process_group.h"

namespace tarn::mpi {

/// Queues the sums on the default stream. It does nothing, and gives false, unless all the tensors
/// are on one GPU and this build has NCCL. The first sum joins the ranks up, through `group`.
bool sum_with_nccl(ProcessGroup& group, std::span<const Tensor> tensors);

}  // namespace tarn::mpi
