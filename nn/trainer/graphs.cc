// The graphs that a Trainer runs.

#include <algorithm>

#include "core/fail.h"
#include "graph/input_use.h"
#include "nn/trainer/backward.h"
#include "nn/trainer/state.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/fill.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::nn {
namespace {

std::vector<Symbol> precise_gradients(const Symbol& loss, const std::vector<Symbol>& parameters,
                                      const Symbol& seed) {
  std::vector<Symbol> gradients = backward(loss, parameters, seed);
  if (std::ranges::none_of(gradients, &Symbol::defined)) {
    fail("the loss depends on no parameter that is trained");
  }
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const DType precise = precise_type(parameters[i]).dtype;
    if (gradients[i].defined() && gradients[i].dtype() != precise) {
      gradients[i] = cast(gradients[i], precise);
    }
  }
  return gradients;
}

Port bucket_input(const Symbol& parameter, const Tensor& memory) {
  return {input("trainer/sum/" + parameter.name(), memory.shape(), memory.dtype()), memory};
}

/// As outputs, they are copied before any update runs.
std::vector<Port> written_variables(const std::vector<Symbol>& updates, Device device) {
  std::vector<Port> written;
  for (const Symbol& update : updates) {
    for_each_kernel_input(update.node(), [&](const Symbol& input, std::size_t, InputUse use) {
      if (use != InputUse::state) return;
      written.push_back({input, Tensor::empty(input.type().concrete(), device)});
    });
  }
  return written;
}

Symbol find_named(const std::string& name, const std::vector<Symbol>& variables,
                  const std::vector<Symbol>& inputs) {
  for (const std::vector<Symbol>* list : {&variables, &inputs}) {
    const auto found = std::ranges::find(*list, name, &Symbol::name);
    if (found != list->end()) return *found;
  }
  fail("there is no variable or input \"{}\"", name);
}

}  // namespace

void Trainer::State::use(const Objective& objective) {
  const Symbol& value = objective.loss;
  if (!is_floating(value.dtype())) fail("a loss cannot be {}", value.type());
  Graphs made{model.inputs(), value.shape() == Shape() ? value : mean(value)};
  made.batch.insert(made.batch.end(), objective.targets.begin(), objective.targets.end());
  const Model whole(made.batch, {made.loss});
  std::unordered_set<const Node*> known;
  for (const Symbol& variable : parameters.variables()) known.insert(&variable.node());
  for (const Symbol& variable : whole.variables()) {
    if (variable.node().variable->is_trainable() && !known.contains(&variable.node())) {
      fail("the loss has {}, which the model lacks; give the Trainer an Objective",
           variable.node().label());
    }
  }
  graphs = std::move(made);
}

std::int64_t Trainer::State::accept(std::span<const Tensor> batch) {
  const std::size_t wanted = loss ? model.inputs().size() + 1 : graphs->batch.size();
  if (batch.size() != wanted) {
    fail("a batch must have {} tensor(s), the targets included, but has {}", wanted, batch.size());
  }
  if (!std::ranges::all_of(batch, &Tensor::defined)) fail("a tensor of the batch is undefined");
  if (loss && (!graphs || graphs->batch.back().dtype() != batch.back().dtype())) {
    const Symbol targets = input("trainer/targets", Shape::of_unknown_rank(), batch.back().dtype());
    use({loss(model.outputs().front(), targets), {targets}});
  }
  const std::int64_t size = batch.empty() || batch[0].rank() == 0 ? 1 : batch[0].shape()[0];
  *samples.memory.data<double>() = static_cast<double>(size);
  auto* const key = random_key.memory.data<std::int64_t>();
  key[0] = static_cast<std::int64_t>(SampleRandom(seed).fork(static_cast<std::uint64_t>(rank()))());
  key[1] = batches;
  return size;
}

TrainingGraph Trainer::State::training_form() const {
  return in_training({graphs->loss}, {random_key.symbol, [this](const Variable& variable) {
                                        return parameters.is_frozen(variable);
                                      }});
}

void Trainer::State::build_training() {
  const std::vector<Symbol>& trained = parameters.trained();
  auto [losses, updates] = training_form();
  const Meter meter(losses[0], samples.symbol, /*must_be_finite=*/true);
  std::vector<Port> inputs{random_key, samples};
  std::vector<Port> outputs = meter.outputs();
  std::vector<Symbol> gradients =
      precise_gradients(losses[0], trained, sums ? cast_like(meter.weight(), losses[0]) : Symbol());
  if (sums) {
    std::vector<Port> update_inputs{controls, inverse_weight};
    for (std::size_t i = 0; i < trained.size(); ++i) {
      if (!gradients[i].defined()) continue;
      if (earlier_sums) {
        inputs.push_back(bucket_input(trained[i], (*earlier_sums)[i]));
        gradients[i] = gradients[i] + inputs.back().symbol;
      }
      outputs.push_back({gradients[i], (*sums)[i]});
      gradients[i] = update_inputs.emplace_back(bucket_input(trained[i], (*sums)[i])).symbol;
    }
    graphs->update = Program({}, update_inputs, {},
                             parameters.updates(gradients, controls.symbol, inverse_weight.symbol),
                             options.executor);
    graphs->old_statistics = written_variables(updates, options.executor.device);
    outputs.insert(outputs.end(), graphs->old_statistics.begin(), graphs->old_statistics.end());
  } else {
    inputs.push_back(controls);
    const auto nodes = parameters.updates(gradients, controls.symbol, Tensor::scalar(1.0));
    updates.insert(updates.end(), nodes.begin(), nodes.end());
  }
  graphs->training = {meter, Program(graphs->batch, inputs, outputs, updates, options.executor)};
}

void Trainer::State::build_evaluation() {
  const Meter meter(graphs->loss, samples.symbol, /*must_be_finite=*/false);
  graphs->evaluation = {meter,
                        Program(graphs->batch, {samples}, meter.outputs(), {}, options.executor)};
}

Executor& Trainer::State::gradient_executor(const std::vector<std::string>& names) {
  if (const auto found = graphs->gradients.find(names); found != graphs->gradients.end()) {
    return found->second;
  }
  std::vector<Symbol> values;
  for (const std::string& name : names) {
    values.push_back(find_named(name, parameters.variables(), graphs->batch));
  }
  std::vector<Symbol> slopes = backward(training_form().outputs[0], values);
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    if (!slopes[i].defined()) slopes[i] = zeros_like(values[i]);
  }
  std::vector<Symbol> inputs = graphs->batch;
  inputs.push_back(random_key.symbol);
  return graphs->gradients.try_emplace(names, Model(inputs, slopes), options.executor)
      .first->second;
}

}  // namespace tarn::nn
