#include "nn/trainer/program.h"

#include <algorithm>

namespace tarn::nn {
namespace {

template <class T>
std::vector<T> followed_by(std::vector<T> first, const std::vector<Port>& ports, T Port::* part) {
  for (const Port& port : ports) first.push_back(port.*part);
  return first;
}

}  // namespace

Port host_input(const char* name, const TensorType& type) {
  return {input(name, type.shape, type.dtype), Tensor::zeros(type)};
}

Program::Program(const std::vector<Symbol>& batch, const std::vector<Port>& inputs,
                 const std::vector<Port>& outputs, std::vector<Symbol> updates,
                 const ExecutorOptions& options)
    : executor_(Model(followed_by(batch, inputs, &Port::symbol),
                      followed_by({}, outputs, &Port::symbol), std::move(updates)),
                options),
      inputs_(followed_by(std::vector<Tensor>(batch.size()), inputs, &Port::memory)),
      outputs_(followed_by({}, outputs, &Port::memory)) {}

void Program::run(std::span<const Tensor> batch) {
  std::ranges::copy(batch, inputs_.begin());
  executor_.run_into(inputs_, outputs_);
  std::fill_n(inputs_.begin(), batch.size(), Tensor());
}

}  // namespace tarn::nn
