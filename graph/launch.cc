#include "graph/launch.h"

#include "core/fail.h"
#include "graph/input_use.h"
#include "tarn/graph/inference.h"

namespace tarn {
namespace {

bool has_work(const Op& op, const KernelSpec& spec) {
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    if (spec.requests[i] != Request::null && spec.outputs[i].size() > 0) return true;
  }
  return op.find<FMutateInputs>() != nullptr;
}

template <class Pointer>
std::vector<Pointer> pointers_to(std::span<const Tensor> tensors) {
  std::vector<Pointer> pointers(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined()) pointers[i] = tensors[i].raw_data();
  }
  return pointers;
}

}  // namespace

Tensor bytes_on(Device device, std::size_t count) {
  return Tensor::empty({static_cast<std::int64_t>(count)}, DType::uint8, device);
}

std::vector<TensorType> infer_concrete(const Op& op, const Attributes& attributes,
                                       std::span<const TensorType> inputs,
                                       std::span<const Tensor> values) {
  std::vector<ValueType> input_types;
  input_types.reserve(inputs.size());
  for (const TensorType& input : inputs) input_types.push_back(ValueType::of(input));
  const std::vector<ValueType> inferred = infer(op, {attributes, input_types, values});
  std::vector<TensorType> outputs;
  outputs.reserve(inferred.size());
  for (const ValueType& output : inferred) outputs.push_back(output.concrete());
  return outputs;
}

Kernel prepare_kernel(const Op& op, const KernelSpec& spec) {
  if (!has_work(op, spec)) return {};
  // This comes first, because loading a back end is what registers its kernels.
  Backend::of(spec.device).activate();
  const auto* const prepare =
      spec.device.is_cpu() ? op.find<FCompute<Cpu>>() : op.find<FCompute<Gpu>>();
  if (prepare == nullptr) fail("has no kernel for {}", spec.device);
  return (*prepare)(spec);
}

BoundSpec::BoundSpec(const Node& node) : attributes_(node.attributes) {
  const std::vector<InputUse> uses = input_uses(node);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    inputs_.push_back(node.inputs[i].type().concrete());
    values_.push_back(uses[i] == InputUse::host_value ? node.inputs[i].node().constant : Tensor());
  }
  for (const ValueType& output : node.outputs) outputs_.push_back(output.concrete());
}

Status fetch_status(Backend& backend, const Status* status, Stream stream) {
  Status fetched;
  backend.copy(&fetched, status, sizeof fetched, stream);
  backend.synchronize(stream);
  return fetched;
}

void run_once(const Kernel& kernel, Device device, std::span<const Tensor> inputs,
              std::span<const Tensor> outputs) {
  if (!kernel.run) return;
  const auto input_pointers = pointers_to<const void*>(inputs);
  const auto output_pointers = pointers_to<void*>(outputs);
  KernelCall call{input_pointers, output_pointers};

  Tensor scratch;
  if (kernel.scratch_bytes > 0) {
    scratch = bytes_on(device, kernel.scratch_bytes);
    call.scratch = static_cast<std::byte*>(scratch.raw_data());
  }
  if (!kernel.explain_failure) return kernel.run(call);

  Backend& backend = Backend::of(device);
  const Tensor status_memory = bytes_on(device, sizeof(Status));
  call.status = static_cast<Status*>(status_memory.raw_data());
  backend.zero(call.status, sizeof(Status), call.stream);
  kernel.run(call);
  const Status status = fetch_status(backend, call.status, call.stream);
  if (status.code != 0) fail("{}", kernel.explain_failure(status.value));
}

}  // namespace tarn
