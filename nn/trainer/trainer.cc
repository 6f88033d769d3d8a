// A step is one graph, from the batch to the update. With accumulation or a group it is two, with
// the sums of the gradients between them.

#include <cmath>

#include "core/fail.h"
#include "nn/batch_tensors.h"
#include "nn/trainer/state.h"
#include "tarn/ops/registry.h"

namespace tarn::nn {
namespace {

std::vector<Symbol> all_variables(const Model& model, const Objective& objective) {
  std::vector<Symbol> inputs = model.inputs();
  inputs.insert(inputs.end(), objective.targets.begin(), objective.targets.end());
  std::vector<Symbol> outputs = model.outputs();
  outputs.push_back(objective.loss);
  return Model(inputs, outputs).variables();
}

/// Such a node would stay in training mode in evaluation and in a saved file.
void refuse_training_mode(const Model& model) {
  const Op* const norm = &default_registry().at("BatchNormTraining");
  const Op* const dropout = &default_registry().at("RandomDropout");
  for (const Symbol& result : model.graph().nodes()) {
    const Node& node = result.node();
    if (node.op == norm || (node.op == dropout && node.inputs[1].node().constant.defined())) {
      fail("{} cannot evaluate; use batch_norm and dropout, or load with ignore_training_mode",
           node.label());
    }
  }
}

}  // namespace

double checked_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) {
    fail("the learning rate must be finite and at least 0, but is {}", rate);
  }
  return rate;
}

Trainer::State::State(const Model& to_train, std::vector<Symbol> variables,
                      const Optimizer& optimizer, const TrainerOptions& given)
    : model(to_train),
      options(given),
      parameters(std::move(variables), optimizer, given),
      optimizer_rate(
          checked_rate(std::visit([](auto& kind) { return kind.learning_rate; }, optimizer))),
      seed(given.seed) {
  if (options.accumulate < 1) fail("accumulate must be positive, but is {}", options.accumulate);
  if (!model.updates().empty()) fail("a model with updates of its own cannot be trained");
  refuse_training_mode(model);
  std::vector<TensorType> types;
  for (const Symbol& parameter : parameters.trained()) types.push_back(precise_type(parameter));
  if (options.accumulate > 1) earlier_sums.emplace(types, options.executor.device);
  if (options.accumulate > 1 || ranks() > 1) sums.emplace(types, options.executor.device);
  share(parameters.variables());
}

void Trainer::State::share(const std::vector<Symbol>& variables) const {
  if (ranks() == 1) return;
  std::vector<Tensor> values;
  for (const Symbol& symbol : variables) {
    const Variable& variable = *symbol.node().variable;
    values.push_back(rank() == 0 ? variable.value() : Tensor::empty(variable.type()));
  }
  options.group->broadcast(values);
  for (std::size_t i = 0; i < values.size() && rank() != 0; ++i) {
    variables[i].node().variable->assign(values[i]);
  }
}

double Trainer::State::scheduled_rate() const {
  return chosen_rate.value_or(optimizer_rate) * (options.schedule ? options.schedule(steps) : 1);
}

void Trainer::State::set_controls() const {
  auto* const values = controls.memory.data<double>();
  values[0] = checked_rate(scheduled_rate());
  values[1] = static_cast<double>(steps + 1);
}

Metrics Trainer::State::run_training(std::span<const Tensor> batch) {
  const std::int64_t size = accept(batch);
  if (!graphs->training) build_training();
  set_controls();
  if (size > 0) {
    graphs->training->program.run(batch);
    return graphs->training->meter.read(size);
  }
  // A rank's share of a short batch may be empty.
  if (ranks() == 1) fail("the batch is empty");
  earlier_sums ? sums->copy_from(*earlier_sums) : sums->clear();
  return {};
}

template <class Work>
Metrics Trainer::State::on_all_ranks(const Work& work) {
  if (ranks() == 1) return work();
  Metrics own;
  try {
    own = work();
  } catch (...) {
    exchange.join(*options.group, std::nullopt);
    throw;
  }
  const std::optional<Metrics> joint = exchange.join(*options.group, own);
  if (!joint) fail("it failed on another rank");
  return *joint;
}

Metrics Trainer::State::add_to_sums(std::span<const Tensor> batch) {
  Metrics own;
  try {
    const Metrics joint = on_all_ranks([&] { return own = run_training(batch); });
    if (joint.samples == 0) fail("the batch is empty on every rank");
    waiting_weight += joint.weight;
    if (++waiting_batches < options.accumulate) {
      earlier_sums->copy_from(*sums);
    } else {
      update_from_sums();
    }
    return joint;
  } catch (...) {
    if (own.samples > 0) restore_statistics();
    throw;
  }
}

void Trainer::State::restore_statistics() const {
  for (const auto& [variable, old] : graphs->old_statistics) variable.node().variable->assign(old);
}

void Trainer::State::update_from_sums() {
  *inverse_weight.memory.data<double>() = waiting_weight > 0 ? 1 / waiting_weight : 0;
  // If the update fails, it is for sums that are not finite, and those must not stay.
  drop_waiting_batches();
  if (ranks() > 1) options.group->sum(sums->blocks());
  graphs->update->run();
  ++steps;
}

void Trainer::State::drop_waiting_batches() {
  waiting_batches = 0;
  waiting_weight = 0;
  if (earlier_sums) earlier_sums->clear();
}

Trainer::Trainer(const Model& model, Loss loss, const Optimizer& optimizer,
                 const TrainerOptions& options)
    : state_(std::make_unique<State>(model, model.variables(), optimizer, options)) {
  if (!loss) fail("the loss is empty");
  state_->loss = std::move(loss);
}

Trainer::Trainer(const Model& model, const Objective& objective, const Optimizer& optimizer,
                 const TrainerOptions& options)
    : state_(std::make_unique<State>(model, all_variables(model, objective), optimizer, options)) {
  state_->use(objective);
  state_->build_training();
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::step(std::span<const Tensor> batch) {
  State& state = *state_;
  const Metrics metrics = with_context(
      [&] { return fmt::format("training step {}", state.steps + 1); },
      [&] { return state.sums ? state.add_to_sums(batch) : state.run_training(batch); });
  if (!state.sums) ++state.steps;
  ++state.batches;
  return metrics;
}

void Trainer::flush() {
  State& state = *state_;
  if (state.waiting_batches == 0) return;
  if (!state.graphs->training) state.build_training();
  state.set_controls();
  state.sums->copy_from(*state.earlier_sums);
  state.update_from_sums();
}

std::map<std::string, Tensor> Trainer::gradients(const std::vector<Tensor>& batch,
                                                 const std::vector<std::string>& names) {
  std::vector<std::string> wanted = names;
  if (names.empty()) {
    for (const Symbol& parameter : state_->parameters.trained()) wanted.push_back(parameter.name());
  }
  state_->accept(batch);
  const std::vector<Tensor> slopes = state_->gradient_program(wanted).results(batch);
  std::map<std::string, Tensor> by_name;
  for (std::size_t i = 0; i < slopes.size(); ++i) by_name.emplace(wanted[i], slopes[i]);
  return by_name;
}

Metrics Trainer::evaluate(std::span<const Tensor> batch) {
  const std::int64_t size = state_->accept(batch);
  if (size == 0) return {};
  if (!state_->graphs->evaluation) state_->build_evaluation();
  auto& [meter, program] = *state_->graphs->evaluation;
  program.run(batch);
  return meter.read(size);
}

Metrics Trainer::evaluate(const Dataset& data, std::int64_t batch_size) {
  // Each rank has kept its own running statistics. Those of rank 0 are the ones that get saved.
  std::vector<Symbol> buffers = state_->parameters.variables();
  std::erase_if(buffers, [](auto& symbol) { return symbol.node().variable->is_trainable(); });
  state_->share(buffers);
  const Dataset own =
      data.slice(data.size() * rank() / ranks(), data.size() * (rank() + 1) / ranks());
  const auto evaluate_own = [&] {
    Metrics total;
    for (const Batch& batch : batches(own, batch_size, {.shuffle = false})) {
      total += evaluate(tensors_of(batch));
    }
    return total;
  };
  return with_context([] { return "evaluation"; },
                      [&] { return state_->on_all_ranks(evaluate_own); });
}

std::int64_t Trainer::steps() const { return state_->steps; }
double Trainer::learning_rate() const { return state_->scheduled_rate(); }
void Trainer::set_learning_rate(double rate) { state_->chosen_rate = checked_rate(rate); }
const Model& Trainer::model() const { return state_->model; }
const TrainerOptions& Trainer::options() const { return state_->options; }
int Trainer::rank() const { return state_->rank(); }
int Trainer::ranks() const { return state_->ranks(); }

Executor& Trainer::executor() {
  if (!state_->graphs || !state_->graphs->training) fail("there is no executor before a step");
  return state_->graphs->training->program.executor();
}

}  // namespace tarn::nn
