#pragma once

// Link tarn::mpi for this.

#include <memory>

#include "tarn/runtime/process_group.h"

namespace tarn::mpi {

/// The processes that `mpirun` started, or this one alone. Unless the program has initialised MPI,
/// the first call does, and MPI is finalised at exit. Use it from one thread at a time.
///
/// A process that exits while others still call on the group ends the whole job. Tensors on a GPU
/// go through NCCL if Tarn was built with it, and otherwise through the host.
std::shared_ptr<ProcessGroup> world();

}  // namespace tarn::mpi
