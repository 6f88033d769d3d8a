#pragma once

// All of Tarn's public interface.

#include "tarn/core/cpu.h"
#include "tarn/core/error.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/model.h"
#include "tarn/io/idx.h"
#include "tarn/io/npy.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/fill.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/pooling_plan.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/unary.h"
#include "tarn/ops/unpooling.h"
#include "tarn/runtime/executor.h"
