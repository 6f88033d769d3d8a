#pragma once

// The steps from an operator to a running kernel, shared by eager calls, folding and the executor.

#include <cstddef>
#include <span>
#include <vector>

#include "tarn/core/backend.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/op.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// Memory for scratch, an arena or a Status, with any contents.
Tensor bytes_on(Device device, std::size_t count);

/// Inference on concrete inputs. Throws if it leaves an output's shape open.
std::vector<TensorType> infer_concrete(const Op& op, const Attributes& attributes,
                                       std::span<const TensorType> inputs,
                                       std::span<const Tensor> values);

/// Asks FCompute of the spec's device. The kernel's `run` is empty if there is nothing to do.
Kernel prepare_kernel(const Op& op, const KernelSpec& spec);
/// The same for a node of a bound graph.
Kernel prepare_kernel(const Node& node, std::span<const Request> requests, Device device,
                      int threads);

/// Waits for `stream`, and reads a Status from the back end's device.
Status fetch_status(Backend& backend, const Status* status, Stream stream);

/// Runs a kernel with scratch of its own. Tensors that it does not touch may be undefined.
void run_once(const Kernel& kernel, Device device, std::span<const Tensor> inputs,
              std::span<const Tensor> outputs);

}  // namespace tarn
