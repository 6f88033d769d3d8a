#include "tarn/graph/eager.h"

#include <algorithm>

#include "core/buffer_checks.h"
#include "core/fail.h"
#include "graph/eager_cache.h"
#include "graph/input_use.h"
#include "graph/launch.h"
#include "tarn/core/cpu.h"

namespace tarn {
namespace {

std::vector<Tensor> run_prepared(const EagerCache::Entry& prepared, Device device,
                                 std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs(prepared.all_output_count);
  for (std::size_t i = 0; i < prepared.outputs.size(); ++i) {
    outputs[i] = Tensor::empty(prepared.outputs[i], device);
  }
  run_once(prepared.kernel, device, inputs, outputs);
  outputs.resize(prepared.outputs.size());
  return outputs;
}

/// Kernels get a null pointer for an input that they may not read.
std::vector<Tensor> run_cached(const EagerCache::Entry& cached, const Op& op,
                               const Attributes& attributes, std::span<const Tensor> inputs) {
  if (op.find<FShapeOnlyInputs>() == nullptr) return run_prepared(cached, Device::cpu(), inputs);
  const std::vector<InputUse> uses = input_uses(op, attributes, inputs.size());
  std::vector<Tensor> data(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (reaches_kernel(uses[i])) data[i] = inputs[i];
  }
  return run_prepared(cached, Device::cpu(), data);
}

/// One call of an operator on tensors, checked and with its output types inferred.
class EagerCall {
 public:
  EagerCall(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs)
      : op_(op), attributes_(attributes), data_(inputs.size()), values_(inputs.size()) {
    if (attributes.type() != op.defaults().type()) {
      fail("its attributes are not of the operator's options type");
    }
    const std::vector<InputUse> uses = input_uses(op, attributes, inputs.size());
    input_types_.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      input_types_.push_back(inputs[i].type());
      if (uses[i] == InputUse::host_value) {
        values_[i] = inputs[i].to(Device::cpu());
      } else if (!inputs[i].device().is_cpu()) {
        device_ = inputs[i].device();
      }
    }
    output_types_ = infer_concrete(op, attributes, input_types_, values_);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!reaches_kernel(uses[i])) continue;
      const bool is_scalar = uses[i] == InputUse::data && inputs[i].size() == 1;
      if (inputs[i].device() != device_ && !is_scalar) {
        fail("its inputs are on both {} and {}", inputs[i].device(), device_);
      }
      data_[i] = inputs[i].to(device_);
    }
  }

  std::vector<Tensor> run(std::size_t output_count) const {
    check_output_count(output_count);
    if (op_.find<FIsView>() != nullptr) return {data_[0].viewed_as(output_types_[0])};
    std::vector<Request> requests(output_count, Request::write);
    requests.resize(output_types_.size(), Request::null);
    const auto prepared = std::make_shared<const EagerCache::Entry>(EagerCache::Entry{
        {output_types_.begin(), output_types_.begin() + static_cast<std::ptrdiff_t>(output_count)},
        output_types_.size(),
        prepare_kernel(op_, spec(requests))});
    EagerCache::of_this_thread().store(op_, spec(requests), prepared);
    return run_prepared(*prepared, device_, data_);
  }

  void run_into(std::span<const Tensor> given, std::span<const Request> given_requests) const {
    check_output_count(given.size());
    if (given_requests.size() != given.size()) {
      fail("{} output(s) cannot have {} request(s)", given.size(), given_requests.size());
    }
    std::vector<Tensor> outputs(output_types_.size());
    std::vector<Request> requests(output_types_.size(), Request::null);
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given_requests[i] == Request::null) continue;
      check_output(i, given[i]);
      for (std::size_t earlier = 0; earlier < i; ++earlier) {
        if (overlap(outputs[earlier], given[i])) fail("outputs {} and {} overlap", earlier, i);
      }
      outputs[i] = given[i];
      requests[i] = given_requests[i];
    }
    if (op_.find<FIsView>() == nullptr) {
      return run_once(prepare_kernel(op_, spec(requests)), device_, data_, outputs);
    }
    if (requests[0] == Request::add) fail("is a view, so it cannot add to its output");
    if (requests[0] == Request::write) outputs[0].copy_from(data_[0].viewed_as(output_types_[0]));
  }

 private:
  void check_output_count(std::size_t count) const {
    if (count > output_types_.size()) {
      fail("has {} output(s) here, but {} were asked for", output_types_.size(), count);
    }
  }

  void check_output(std::size_t index, const Tensor& output) const {
    const TensorType& wanted = output_types_[index];
    if (!can_hold(output.type(), wanted) || output.device() != device_) {
      fail("output {} must be {} on {}, but is {} on {}", index, wanted, device_, output.type(),
           output.device());
    }
    for (std::size_t i = 0; i < data_.size(); ++i) {
      if (!overlap(data_[i], output)) continue;
      const bool same_elements = data_[i].raw_data() == output.raw_data() &&
                                 data_[i].shape() == output.shape() &&
                                 data_[i].bytes() == output.bytes();
      if (!same_elements || !allows_in_place(op_, i, index)) {
        fail("output {} overlaps input {}", index, i);
      }
    }
  }

  KernelSpec spec(std::span<const Request> requests) const {
    return {attributes_, input_types_, output_types_,    requests,
            values_,     device_,      default_threads()};
  }

  const Op& op_;
  const Attributes& attributes_;
  Device device_;
  std::vector<Tensor> data_;
  std::vector<Tensor> values_;
  std::vector<TensorType> input_types_;
  std::vector<TensorType> output_types_;
};

}  // namespace

std::vector<Tensor> run_op(const Op& op, const Attributes& attributes,
                           std::span<const Tensor> inputs, std::size_t output_count) {
  return with_context([&] { return op.name(); },
                      [&] {
                        if (const auto cached = EagerCache::of_this_thread().find(
                                op, attributes, inputs, output_count)) {
                          return run_cached(*cached, op, attributes, inputs);
                        }
                        return EagerCall(op, attributes, inputs).run(output_count);
                      });
}

void run_op_into(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                 std::span<const Tensor> outputs, std::span<const Request> requests) {
  with_context([&] { return op.name(); },
               [&] { EagerCall(op, attributes, inputs).run_into(outputs, requests); });
}

}  // namespace tarn
