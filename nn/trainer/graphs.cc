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

std::vector<Symbol> precise_gradients(const Symbol& loss, const std::vector<Symbol>& parameters) {
  std::vector<Symbol> gradients = backward(loss, parameters);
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

void put_first(const std::vector<Symbol>& checks, std::vector<Symbol>& updates) {
  updates.insert(updates.begin(), checks.begin(), checks.end());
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
  const auto [losses, statistics] = training_form();
  const Meter meter(losses[0], samples.symbol, /*must_be_finite=*/true);
  ProgramGraph graph{graphs->batch, {random_key, samples}, meter.outputs(), statistics};
  const std::vector<Symbol> gradients = precise_gradients(losses[0], parameters.trained());
  if (sums) {
    graphs->update = Program(split_at_sums(graph, gradients, meter.weight()), options.executor);
  } else {
    graph.inputs.push_back(controls);
    // Clipping checks their norm anyway.
    if (!options.max_gradient_norm) put_first(parameters.checks(gradients), graph.updates);
    std::ranges::copy(parameters.updates(gradients, controls.symbol, Tensor::scalar(1.0)),
                      std::back_inserter(graph.updates));
  }
  graphs->training = {meter, Program(graph, options.executor)};
}

ProgramGraph Trainer::State::split_at_sums(ProgramGraph& first, std::vector<Symbol> gradients,
                                           const Symbol& weight) {
  ProgramGraph second{.inputs = {controls, inverse_weight}};
  std::vector<Symbol> totals(gradients.size());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const Symbol& parameter = first.changing.emplace_back(parameters.trained()[i]);
    // As the seed of backward, the weight would overflow 16-bit values.
    gradients[i] = gradients[i] * cast_like(weight, gradients[i]);
    if (earlier_sums) {
      first.inputs.push_back(bucket_input(parameter, (*earlier_sums)[i]));
      gradients[i] = gradients[i] + first.inputs.back().symbol;
    }
    first.outputs.push_back({gradients[i], (*sums)[i]});
    second.inputs.push_back(bucket_input(parameter, (*sums)[i]));
    totals[i] = second.inputs.back().symbol;
  }
  // Here a bad batch fails alone, and those before it stay.
  put_first(parameters.checks(gradients), first.updates);
  graphs->old_statistics = written_variables(first.updates, options.executor.device);
  std::ranges::copy(graphs->old_statistics, std::back_inserter(first.outputs));
  second.updates = parameters.updates(totals, controls.symbol, inverse_weight.symbol);
  return second;
}

void Trainer::State::build_evaluation() {
  const Meter meter(graphs->loss, samples.symbol, /*must_be_finite=*/false);
  graphs->evaluation = {meter, {{graphs->batch, {samples}, meter.outputs()}, options.executor}};
}

Program& Trainer::State::gradient_program(const std::vector<std::string>& names) {
  if (const auto found = graphs->gradients.find(names); found != graphs->gradients.end()) {
    return found->second;
  }
  std::vector<Symbol> values;
  for (const std::string& name : names) {
    values.push_back(find_named(name, parameters.variables(), graphs->batch));
  }
  const std::vector<Symbol> slopes = backward(training_form().outputs[0], values);
  ProgramGraph graph{
      .batch = graphs->batch, .inputs = {random_key}, .changing = parameters.trained()};
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    graph.outputs.push_back({slopes[i].defined() ? slopes[i] : zeros_like(values[i])});
  }
  return graphs->gradients.try_emplace(names, graph, options.executor).first->second;
}

}  // namespace tarn::nn
