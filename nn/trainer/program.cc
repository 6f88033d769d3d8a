#include "nn/trainer/program.h"

#include <algorithm>

#include "graph/node_copy.h"
#include "graph/passes/value_map.h"

namespace tarn::nn {
namespace {

template <class T>
std::vector<T> followed_by(std::vector<T> first, const std::vector<Port>& ports, T Port::* part) {
  for (const Port& port : ports) first.push_back(port.*part);
  return first;
}

Model model_of(const ProgramGraph& graph) {
  std::vector<Symbol> inputs = followed_by(graph.batch, graph.inputs, &Port::symbol);
  std::vector<Symbol> roots = followed_by(graph.updates, graph.outputs, &Port::symbol);
  roots.insert(roots.end(), graph.changing.begin(), graph.changing.end());
  ValueMap<Symbol> forms(roots);
  for (const Symbol& variable : graph.changing) {
    forms[variable] = input("trainer/value/" + variable.name(), variable.shape(), variable.dtype());
    inputs.push_back(forms[variable]);
  }
  for (const Symbol& result : forms.graph.nodes()) {
    if (forms[result].defined()) continue;
    forms.set_outputs(result, outputs_of(with_inputs(result, forms[result.node().inputs])));
  }
  return {inputs, forms[followed_by({}, graph.outputs, &Port::symbol)], forms[graph.updates]};
}

}  // namespace

Port host_input(const char* name, const TensorType& type) {
  return {input(name, type.shape, type.dtype), Tensor::zeros(type)};
}

Program::Program(const ProgramGraph& graph, const ExecutorOptions& options)
    : executor_(model_of(graph), options),
      device_(options.device),
      changing_(graph.changing),
      inputs_(followed_by(std::vector<Tensor>(graph.batch.size()), graph.inputs, &Port::memory)),
      outputs_(followed_by({}, graph.outputs, &Port::memory)) {
  inputs_.resize(inputs_.size() + changing_.size());
}

void Program::fill_inputs(std::span<const Tensor> batch) {
  std::ranges::copy(batch, inputs_.begin());
  std::ranges::transform(changing_, inputs_.end() - std::ssize(changing_),
                         [this](auto& symbol) { return symbol.node().variable->value(device_); });
}

void Program::run(std::span<const Tensor> batch) {
  fill_inputs(batch);
  executor_.run_into(inputs_, outputs_);
  std::fill_n(inputs_.begin(), batch.size(), Tensor());
}

std::vector<Tensor> Program::results(std::span<const Tensor> batch) {
  fill_inputs(batch);
  std::vector<Tensor> outputs = executor_.run(inputs_);
  std::fill_n(inputs_.begin(), batch.size(), Tensor());
  return outputs;
}

}  // namespace tarn::nn
