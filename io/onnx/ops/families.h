#pragma once

// Each file of this folder adds the rows of one operator family, through one function.

#include "tarn/io/onnx_table.h"

namespace tarn {

void add_conv_rows(OnnxTable& table);
void add_elementwise_rows(OnnxTable& table);
void add_elementwise_exports(OnnxTable& table);
void add_matmul_rows(OnnxTable& table);
void add_norm_rows(OnnxTable& table);
void add_pooling_rows(OnnxTable& table);
void add_pooling_exports(OnnxTable& table);
void add_quantize_rows(OnnxTable& table);
void add_reduce_rows(OnnxTable& table);
void add_reduce_exports(OnnxTable& table);
void add_resize_rows(OnnxTable& table);
void add_shape_rows(OnnxTable& table);

}  // namespace tarn
