#include "ops/steps.h"

#include <vector>

#include "graph/launch.h"
#include "tarn/core/backend.h"
#include "tarn/ops/registry.h"

namespace tarn {

Kernel prepare_step(const char* op, const Attributes& attributes,
                    std::span<const TensorType> inputs, Request request, const KernelSpec& like) {
  const Op& found = default_registry().at(op);
  const std::vector<Tensor> values(inputs.size());
  const std::vector<TensorType> outputs = infer_concrete(found, attributes, inputs, values);
  return prepare_kernel(found, {attributes, inputs, outputs, std::span(&request, 1), values,
                                like.device, like.threads, like.allow_tf32});
}

Kernel prepare_empty_sums(const KernelSpec& spec) {
  const auto run = [backend = &Backend::of(spec.device), bytes = spec.outputs[0].bytes(),
                    adds = spec.requests[0] == Request::add](const KernelCall& call) {
    if (!adds) backend->zero(call.outputs[0], bytes, call.stream);
  };
  return {.run = run, .name = "zeros"};
}

}  // namespace tarn
