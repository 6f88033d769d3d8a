#pragma once

// Each cuda/ folder under ops/ adds FCompute<Gpu> to its family's operators through one function.

#include "tarn/graph/op.h"

namespace tarn::gpu {

/// Calls all of the functions below.
void register_kernels(Registry& registry);

// Tarn's own kernels.
void register_elementwise(Registry& registry);
void register_conv(Registry& registry);
void register_gather(Registry& registry);
void register_layout(Registry& registry);
void register_loss(Registry& registry);
void register_optimizer(Registry& registry);
void register_reduce(Registry& registry);
void register_resize(Registry& registry);
void register_softmax(Registry& registry);
void register_unpooling(Registry& registry);
void register_norm(Registry& registry);
void register_dropout(Registry& registry);
void register_quantize(Registry& registry);
void register_pooling(Registry& registry);

// Calls of cuDNN and cuBLAS.
void register_matmul(Registry& registry);

}  // namespace tarn::gpu
