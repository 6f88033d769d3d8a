#pragma once

// Each folder of ops/ registers its operators, with their CPU kernels, through one function.

#include "tarn/graph/op.h"

namespace tarn {

void register_broadcast(Registry& registry);
void register_fill(Registry& registry);
void register_conv(Registry& registry);
void register_conv_backward(Registry& registry);
void register_conv_transpose(Registry& registry);
void register_matmul(Registry& registry);
void register_norm(Registry& registry);
void register_dropout(Registry& registry);
void register_quantize(Registry& registry);
void register_checks(Registry& registry);
void register_cross_entropy(Registry& registry);
void register_optimizer(Registry& registry);
void register_pooling(Registry& registry);
void register_reduce(Registry& registry);
void register_repeat(Registry& registry);
void register_resize(Registry& registry);
void register_unpooling(Registry& registry);
void register_layout(Registry& registry);
void register_shape(Registry& registry);
void register_softmax(Registry& registry);
void register_unary(Registry& registry);

}  // namespace tarn
