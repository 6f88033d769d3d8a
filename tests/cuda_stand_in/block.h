#pragma once

#include <cstddef>
#include <functional>

#include "tests/cuda_stand_in/builtins.h"

namespace stand_in {

/// Calls `thread` for every thread of a grid, with the built-in variables set. Only one grid may
/// run at a time, and its blocks run in turn.
void run_grid(dim3 grid, dim3 block, std::size_t shared_bytes, const std::function<void()>& thread);

}  // namespace stand_in
