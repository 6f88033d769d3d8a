#pragma once

#include <vector>

#include "bench/cpu/contender.h"

namespace tarn::bench {

/// The ways to stream `reads` in and tensors of the types `writes` out, once, computing nothing.
/// The fastest of them is the floor.
std::vector<Contender> floor_contenders(const std::vector<Tensor>& reads,
                                        const std::vector<TensorType>& writes);

}  // namespace tarn::bench
