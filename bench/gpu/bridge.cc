// A C interface to an Executor of one node, on GPU memory that belongs to the caller.

#include <exception>
#include <span>
#include <string>
#include <vector>

#include "tarn/ops/registry.h"
#include "tarn/runtime/executor.h"

namespace {

using namespace tarn;

struct Buffer {
  /// Null for an output that is not wanted.
  void* data;
  const char* dtype;
  const std::int64_t* shape;
  std::size_t rank;

  Tensor tensor() const {
    const TensorType type{Dims(std::span(shape, rank)), TextCodec<DType>::parse(dtype)};
    return Tensor::view(data, type, Device::cuda());
  }
};

struct Call {
  const char* op;
  /// Names and values in turn, up to a null.
  const char* const* attributes;
  const Buffer* inputs;
  std::size_t input_count;
  const Buffer* outputs;
  std::size_t output_count;
  Stream stream;
};

struct Bound {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Executor executor;
  std::string kernel;
};

Bound* bind(const Call& call) {
  TextAttributes attributes;
  for (const char* const* text = call.attributes; *text != nullptr; text += 2) {
    attributes[text[0]] = text[1];
  }
  std::vector<Tensor> inputs;
  std::vector<Symbol> arguments;
  for (const Buffer& buffer : std::span(call.inputs, call.input_count)) {
    const Tensor& tensor = inputs.emplace_back(buffer.tensor());
    arguments.push_back(input(std::to_string(inputs.size()), tensor.shape(), tensor.dtype()));
  }
  const Symbol node = make_op(call.op, attributes, arguments);
  std::vector<Tensor> outputs;
  std::vector<Symbol> results;
  for (std::size_t i = 0; i < call.output_count; ++i) {
    if (call.outputs[i].data == nullptr) continue;
    outputs.push_back(call.outputs[i].tensor());
    results.push_back(node.sibling(static_cast<int>(i)));
  }
  const Model model(arguments, results);
  Executor profiled(model, {.device = Device::cuda(), .stream = call.stream, .profile = true});
  profiled.run_into(inputs, outputs);
  return new Bound{inputs, outputs,
                   Executor(model, {.device = Device::cuda(), .stream = call.stream}),
                   profiled.profile().at(0).kernel};
}

/// Null if `work` succeeds.
template <class Work>
const char* error_of(const Work& work) {
  static std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

const char* bridge_bind(const void* call, void** bound) {
  return error_of([&] { *bound = bind(*static_cast<const Call*>(call)); });
}

const char* bridge_run(void* handle) {
  auto& bound = *static_cast<Bound*>(handle);
  return error_of([&] { bound.executor.run_into(bound.inputs, bound.outputs); });
}

const char* bridge_kernel(void* handle) { return static_cast<Bound*>(handle)->kernel.c_str(); }

void bridge_free(void* handle) { delete static_cast<Bound*>(handle); }
}
