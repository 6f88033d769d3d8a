#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tarn/core/request.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/op.h"

namespace tarn {

/// Runs an operator now, on its inputs' device, and returns its first `output_count` outputs.
/// Host tensors of one element may stand beside those of a GPU.
std::vector<Tensor> run_op(const Op& op, const Attributes& attributes,
                           std::span<const Tensor> inputs, std::size_t output_count = 1);

/// Runs an operator now, into the caller's tensors, with one request for each. Outputs that are not
/// given get Request::null. An output may share memory with an input only as FInplaceOption allows.
void run_op_into(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                 std::span<const Tensor> outputs, std::span<const Request> requests);

}  // namespace tarn
