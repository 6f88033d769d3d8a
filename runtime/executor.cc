#include "tarn/runtime/executor.h"

#include <algorithm>
#include <utility>

#include "core/buffer_checks.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "graph/passes/binding.h"
#include "graph/passes/optimize.h"
#include "runtime/plan_cache.h"
#include "runtime/reserve.h"
#include "tarn/ops/registry.h"

namespace tarn {
namespace {

/// The type that the graph sees for an input: the tensor's, with the declared layout if it has
/// none.
TensorType accept_input(const Symbol& declared, const TensorType& given) {
  const Layout& layout = declared.shape().layout();
  const auto same_size = [&](char letter) {
    return !layout.logical_size(letter) ||
           layout.logical_size(letter) == given.layout.logical_size(letter);
  };
  const bool layouts_agree = layout.empty() || given.layout.empty() ||
                             (layout == given.layout && same_size('N') && same_size('C'));
  if (given.dtype != declared.dtype() || !declared.shape().may_equal(given.shape) ||
      !layouts_agree) {
    fail("{} must be {}, but got {}", declared.node().label(), declared.type(), given);
  }
  return {given.shape, given.dtype, given.layout.empty() ? layout : given.layout};
}

}  // namespace

class Executor::Engine {
 public:
  Engine(Model to_run, const ExecutorOptions& options)
      : model(std::move(to_run)),
        target_{options.device, resolve_threads(options.threads), options.allow_tf32},
        optimizes_(options.optimize),
        is_profiling_(options.profile),
        queue_(options.device, options.stream),
        deciding_inputs_(find_deciding_inputs(model)),
        cache_(options.plan_cache_bytes),
        input_stages_(model.inputs().size()),
        output_stages_(model.outputs().size()) {
    const std::size_t input_count = model.inputs().size();
    query_ = {std::vector<const TensorType*>(input_count), std::vector<Tensor>(input_count)};
    memory_ = {nullptr, std::vector<void*>(input_count), std::vector<void*>(output_stages_.size())};
  }

  Engine(const Engine&) = delete;
  ~Engine() {
    try {
      queue_.settle();
    } catch (const Error&) {
      // A device that has failed runs nothing more, so its memory can go.
    }
  }

  PlanRunner& runner_for(std::span<const Tensor> inputs) {
    check_input_count(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) query_.types[i] = &inputs[i].type();
    for (const std::size_t i : deciding_inputs_) query_.values[i] = inputs[i].to(Device::cpu());
    return find_or_bind();
  }

  PlanRunner& runner_for(const std::vector<TensorType>& inputs) {
    check_input_count(inputs.size());
    if (!deciding_inputs_.empty()) {
      fail("the values of {} decide shapes, so its type is not enough to plan with",
           model.inputs()[deciding_inputs_[0]].node().label());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) query_.types[i] = &inputs[i];
    return find_or_bind();
  }

  std::vector<Tensor> make_outputs(const Plan& plan, std::span<const Tensor> inputs) const {
    const bool on_device = std::ranges::any_of(
        inputs, [this](const Tensor& input) { return input.device() == queue_.device; });
    std::vector<Tensor> outputs;
    outputs.reserve(plan.outputs.size());
    for (const TensorType& type : plan.outputs) {
      outputs.push_back(Tensor::empty(type, on_device ? queue_.device : Device::cpu()));
    }
    // New memory is ready in the default stream's order, which a caller's stream need not follow.
    if (on_device && !queue_.owns_stream) queue_.backend.synchronize(nullptr);
    return outputs;
  }

  void check_outputs(const Plan& plan, std::span<const Tensor> inputs,
                     std::span<const Tensor> outputs) const {
    if (outputs.size() != plan.outputs.size()) {
      fail("the model has {} output(s), but got {}", plan.outputs.size(), outputs.size());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!can_hold(outputs[i].type(), plan.outputs[i])) {
        fail("output \"{}\" must be {}, but got {}", model.output_name(i), plan.outputs[i],
             outputs[i].type());
      }
      const auto overlaps = [&](const Tensor& other) { return overlap(outputs[i], other); };
      if (std::ranges::any_of(inputs, overlaps) ||
          std::ranges::any_of(outputs.first(i), overlaps)) {
        fail("output \"{}\" overlaps an input or another output", model.output_name(i));
      }

      for (const Symbol& variable : model.variables()) {
        if (variable.node().variable->overlaps(outputs[i])) {
          fail("output \"{}\" overlaps {}; change that with assign()", model.output_name(i),
               variable.node().label());
        }
      }
    }
  }

  void run(PlanRunner& runner, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    queue_.backend.activate();
    reserve_arena();
    bool uses_host_memory = false;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      memory_.outputs[i] = address_on_device(outputs[i], output_stages_[i]);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      memory_.inputs[i] = address_on_device(inputs[i], input_stages_[i]);
      if (inputs[i].device() == queue_.device) continue;
      queue_.backend.copy(memory_.inputs[i], inputs[i].raw_data(), inputs[i].bytes(),
                          queue_.stream);
      uses_host_memory = true;
    }
    const bool found_new_weights = runner.run(memory_);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].device() == queue_.device) continue;
      queue_.backend.copy(outputs[i].raw_data(), memory_.outputs[i], outputs[i].bytes(),
                          queue_.stream);
      uses_host_memory = true;
    }
    if (uses_host_memory) {
      queue_.backend.synchronize(queue_.stream);
    } else if (queue_.owns_stream) {
      queue_.backend.publish(queue_.stream);
    }
    if (found_new_weights) forget_old_weights();
  }

  PlanSummary warm_up(const PlanRunner& runner) {
    reserve_arena();
    const Plan& plan = runner.plan();
    return {plan.outputs, static_cast<int>(plan.steps.size()), plan.arena_bytes};
  }

  std::size_t cached_plan_count() const { return cache_.size(); }

  const Model model;
  Profiler profiler;

 private:
  void check_input_count(std::size_t count) const {
    if (count != model.inputs().size()) {
      fail("the model has {} input(s), but got {}", model.inputs().size(), count);
    }
  }

  void forget_old_weights() {
    std::uint64_t newest = 0;
    for (const Symbol& variable : model.variables()) {
      newest = std::max(newest, variable.node().variable->version());
    }
    if (newest == std::exchange(newest_version_, newest)) return;
    queue_.settle();
    cache_.forget_old_weights();
  }

  PlanRunner& find_or_bind() {
    if (PlanRunner* const cached = cache_.find(query_)) return *cached;
    forget_old_weights();
    std::vector<TensorType> types;
    for (std::size_t i = 0; i < query_.types.size(); ++i) {
      types.push_back(accept_input(model.inputs()[i], *query_.types[i]));
    }
    for (const std::size_t i : deciding_inputs_) query_.values[i] = query_.values[i].clone();

    Folder folder(model, target_.threads);
    BoundGraph graph = bind_graph(model, types, query_.values, folder);
    if (optimizes_) optimize(graph, folder, default_registry(), target_.device);
    auto runner = std::make_unique<PlanRunner>(make_plan(graph, folder, target_), queue_,
                                               is_profiling_ ? &profiler : nullptr);
    // Before the plan is cached, so that one too large for memory leaves the executor as it was.
    arena_.at_least(runner->plan().arena_bytes, queue_);
    queue_.settle();
    PlanRunner& cached = cache_.insert(query_, std::move(runner));
    arena_.release_if_above(2 * cache_.arena_bytes(), queue_);
    return cached;
  }

  void reserve_arena() {
    memory_.arena = static_cast<std::byte*>(arena_.at_least(cache_.arena_bytes(), queue_));
  }

  /// The tensor's own memory, or a stand-in on the device for a host tensor.
  void* address_on_device(const Tensor& tensor, Reserve& stage) {
    if (tensor.device() == queue_.device) return tensor.raw_data();
    if (!tensor.device().is_cpu()) {
      fail("an executor on {} cannot use a tensor on {}", queue_.device, tensor.device());
    }
    return stage.at_least(tensor.bytes(), queue_);
  }

  const KernelTarget target_;
  const bool optimizes_;
  const bool is_profiling_;
  const Queue queue_;
  const std::vector<std::size_t> deciding_inputs_;
  PlanCache cache_;
  std::uint64_t newest_version_ = 0;
  Reserve arena_;
  std::vector<Reserve> input_stages_;
  std::vector<Reserve> output_stages_;
  // Kept between runs so that a run allocates nothing.
  PlanQuery query_;
  RunMemory memory_;
};

Executor::Executor(Model model, const ExecutorOptions& options)
    : engine_(std::make_unique<Engine>(std::move(model), options)) {}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs) {
  PlanRunner& runner = engine_->runner_for(inputs);
  std::vector<Tensor> outputs = engine_->make_outputs(runner.plan(), inputs);
  engine_->run(runner, inputs, outputs);
  return outputs;
}

std::vector<Tensor> Executor::run(const std::map<std::string, Tensor>& inputs) {
  const std::vector<Symbol>& declared = model().inputs();
  for (const auto& given : inputs) {
    if (std::ranges::find(declared, given.first, &Symbol::name) == declared.end()) {
      fail("the model has no input \"{}\"", given.first);
    }
  }
  std::vector<Tensor> ordered;
  for (const Symbol& input : declared) {
    const auto found = inputs.find(input.name());
    if (found == inputs.end()) fail("{} ({}) is missing", input.node().label(), input.type());
    ordered.push_back(found->second);
  }
  return run(ordered);
}

void Executor::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  PlanRunner& runner = engine_->runner_for(inputs);
  engine_->check_outputs(runner.plan(), inputs, outputs);
  engine_->run(runner, inputs, outputs);
}

PlanSummary Executor::prepare(const std::vector<TensorType>& inputs) {
  return engine_->warm_up(engine_->runner_for(inputs));
}

PlanSummary Executor::prepare_for(std::span<const Tensor> inputs) {
  return engine_->warm_up(engine_->runner_for(inputs));
}

const Model& Executor::model() const { return engine_->model; }
std::size_t Executor::cached_plan_count() const { return engine_->cached_plan_count(); }
std::vector<ProfileEntry> Executor::profile() const { return engine_->profiler.entries(); }
void Executor::reset_profile() { engine_->profiler.reset(); }

}  // namespace tarn
