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

/// What the user chooses about a kernel.
struct KernelTarget {
  Device device{};
  int threads = 1;
  bool allow_tf32 = false;
};

/// Holds what a KernelSpec points to, for a node of a bound graph.
class BoundSpec {
 public:
  explicit BoundSpec(const Node& node);

  KernelSpec with(std::span<const Request> requests, const KernelTarget& target) const {
    return {attributes_, inputs_,       outputs_,       requests,
            values_,     target.device, target.threads, target.allow_tf32};
  }

 private:
  const Attributes& attributes_;
  std::vector<TensorType> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<Tensor> values_;
};

/// Asks FCompute of the spec's device. The kernel's `run` is empty if there is nothing to do.
Kernel prepare_kernel(const Op& op, const KernelSpec& spec);

/// Waits for `stream`, and reads a Status from the back end's device.
Status fetch_status(Backend& backend, const Status* status, Stream stream);

/// Runs a kernel with scratch of its own. Tensors that it does not touch may be undefined.
void run_once(const Kernel& kernel, Device device, std::span<const Tensor> inputs,
              std::span<const Tensor> outputs);

}  // namespace tarn
