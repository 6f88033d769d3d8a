#include "runtime/plan.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/memory_check.h"
#include "graph/input_use.h"
#include "graph/launch.h"
#include "runtime/arena_planner.h"
#include "runtime/schedule.h"

namespace tarn {
namespace {

using Block = Place::Block;

constexpr std::size_t forever = Schedule::forever;

TensorType type_of(const Symbol& value) { return value.type().concrete(); }

/// Until `lay_out_arena`, the index of a Place in the arena is that of its Lifetime.
class Planner {
 public:
  Planner(const BoundGraph& bound, Folder& folder, const KernelTarget& target)
      : bound_(bound),
        folder_(folder),
        target_(target),
        schedule_(bound, folder),
        places_(schedule_.graph().value_count()) {}

  Plan build() && {
    const std::vector<Symbol>& order = schedule_.order();
    plan_.threads = target_.threads;
    plan_.input_count = bound_.inputs.size();
    for (std::size_t i = 0; i < plan_.input_count; ++i) {
      const Symbol& input = bound_.inputs[i];
      if (schedule_.graph().contains(input)) assigned(input) = {Block::input, i};
    }
    for (std::size_t time = 0; time < order.size(); ++time) {
      with_context([&] { return order[time].node().label(); },
                   [&] { add_step(order[time], time); });
    }
    lay_out_arena(place_outputs());
    check_memory();
    for (std::size_t i = 0; i < resident_values_.size(); ++i) {
      const std::shared_ptr<Variable>& own = resident_values_[i].node().variable;
      plan_.residents[i].variable = own ? own : folder_.fold(resident_values_[i]);
    }
    plan_.folded_variables = folder_.folded_variables();
    return std::move(plan_);
  }

 private:
  Place& assigned(const Symbol& value) { return places_[schedule_.graph().id(value)]; }

  /// Variables and fixed values become residents when they are first asked for. They are folded
  /// last, once the plan is known to fit.
  Place place_of(const Symbol& symbol) {
    const Symbol& origin = schedule_.source(symbol);
    Place& place = assigned(origin);
    if (place.block != Block::none) return place;
    place = {Block::resident, plan_.residents.size()};
    plan_.residents.emplace_back();
    resident_values_.push_back(origin);
    if (!folder_.is_shared(origin)) plan_.held_bytes += origin.type().bytes();
    return place;
  }

  Place new_buffer(std::size_t bytes, std::size_t first_step, std::size_t last_step) {
    lifetimes_.push_back({bytes, first_step, last_step});
    return {Block::arena, lifetimes_.size() - 1};
  }

  /// An input's buffer that `output` may take over at this step, if there is one.
  std::optional<Place> find_reusable(const Step& step, const Symbol& output, std::size_t time) {
    const Node& node = output.node();
    if (node.op->find<FInplaceOption>() == nullptr) return std::nullopt;
    const TensorType type = type_of(output);
    const auto may_share = [&](std::size_t input) {
      const TensorType other = type_of(node.inputs[input]);
      return allows_in_place(*node.op, input, static_cast<std::size_t>(output.index())) &&
             other.shape == type.shape && size_of(other.dtype) == size_of(type.dtype);
    };
    for (const Place& candidate : step.inputs) {
      if (candidate.block != Block::arena || lifetimes_[candidate.index].last_step != time) {
        continue;
      }
      // The same memory may come in twice, perhaps under another shape.
      bool is_safe = true;
      for (std::size_t i = 0; i < step.inputs.size(); ++i) {
        is_safe = is_safe && (step.inputs[i] != candidate || may_share(i));
      }
      if (is_safe) return candidate;
    }
    return std::nullopt;
  }

  Place place_output(const Step& step, const Symbol& output, std::size_t time) {
    // Before the kernel is prepared, because its tables may grow with its result.
    require_host_memory(static_cast<double>(output.type().bytes()), "its result");
    const std::size_t last_read = schedule_.last_read(output);
    if (const std::optional<Place> reused = find_reusable(step, output, time)) {
      lifetimes_[reused->index].last_step = last_read;
      return assigned(output) = *reused;
    }
    return assigned(output) = new_buffer(output.type().bytes(), time, last_read);
  }

  /// On a CPU, all but the largest scratch is the same memory. It then stays in each core's cache,
  /// where a buffer that other values have used would first have to come from another core's.
  Place place_scratch(std::size_t bytes, std::size_t time) {
    constexpr std::size_t most_bytes_a_thread = std::size_t{4} << 20;
    if (!target_.device.is_cpu() ||
        bytes / static_cast<std::size_t>(target_.threads) > most_bytes_a_thread) {
      return new_buffer(bytes, time, time);
    }
    if (common_scratch_.block == Block::none) common_scratch_ = new_buffer(0, 0, forever);
    std::size_t& size = lifetimes_[common_scratch_.index].bytes;
    size = std::max(size, bytes);
    return common_scratch_;
  }

  void add_step(const Symbol& result, std::size_t time) {
    const Node& node = result.node();
    Step step{node.op, node.name, {}, std::vector<Place>(node.inputs.size()), {}, {}};
    for_each_kernel_input(node, [&](const Symbol& input, std::size_t i, InputUse use) {
      step.inputs[i] = place_of(input);
      if (use == InputUse::state) plan_.residents[step.inputs[i].index].is_written = true;
    });
    std::vector<Request> requests;
    for (const Symbol& output : outputs_of(result)) {
      requests.push_back(schedule_.is_computed(output) ? Request::write : Request::null);
      step.outputs.push_back(schedule_.is_computed(output) ? place_output(step, output, time)
                                                           : Place{});
    }

    step.kernel = prepare_kernel(*node.op, BoundSpec(node).with(requests, target_));
    if (!step.kernel.run) return;
    if (step.kernel.scratch_bytes > 0) {
      step.scratch = place_scratch(step.kernel.scratch_bytes, time);
    }
    if (step.kernel.explain_failure && plan_.status.block == Block::none) {
      plan_.status = new_buffer(sizeof(Status), 0, forever);
    }
    constexpr std::size_t typical_step_bytes = 2048;
    plan_.held_bytes += typical_step_bytes + step.kernel.held_bytes;
    require_host_memory(static_cast<double>(plan_.held_bytes), "preparing the kernels");
    plan_.steps.push_back(std::move(step));
    if (!writes_state(node)) plan_.first_update = plan_.steps.size();
  }

  /// Has kernels write straight into the caller's tensors. Gives each buffer's output, if any.
  std::vector<std::optional<std::size_t>> place_outputs() {
    std::vector<std::optional<std::size_t>> output_of(lifetimes_.size());
    for (std::size_t i = 0; i < bound_.outputs.size(); ++i) {
      plan_.outputs.push_back(type_of(bound_.outputs[i]));
      const Place place = place_of(bound_.outputs[i]);
      if (place.block == Block::arena && !output_of[place.index]) {
        output_of[place.index] = i;
        lifetimes_[place.index].bytes = 0;
      } else {
        plan_.copies.push_back({place, i});
      }
    }
    return output_of;
  }

  void lay_out_arena(const std::vector<std::optional<std::size_t>>& output_of) {
    const ArenaLayout layout = plan_arena(lifetimes_);
    plan_.arena_bytes = layout.bytes;
    const auto settle = [&](Place& place) {
      if (place.block != Block::arena) return;
      const std::optional<std::size_t>& output = output_of[place.index];
      place =
          output ? Place{Block::output, *output} : Place{Block::arena, layout.offsets[place.index]};
    };
    for (Step& step : plan_.steps) {
      std::ranges::for_each(step.inputs, settle);
      std::ranges::for_each(step.outputs, settle);
      settle(step.scratch);
    }
    for (OutputCopy& copy : plan_.copies) settle(copy.from);
    settle(plan_.status);
  }

  /// A GPU refuses memory that it does not have, so it needs no check ahead.
  void require_host_memory(double bytes, std::string_view what) const {
    if (target_.device.is_cpu()) require_memory(bytes, what);
  }

  void check_memory() const {
    auto bytes = static_cast<double>(plan_.arena_bytes);
    for (const TensorType& output : plan_.outputs) bytes += static_cast<double>(output.bytes());
    for (const Symbol& value : resident_values_) bytes += static_cast<double>(value.type().bytes());
    require_host_memory(bytes, "the plan, with its weights and outputs,");
  }

  const BoundGraph& bound_;
  Folder& folder_;
  const KernelTarget& target_;
  const Schedule schedule_;
  std::vector<Place> places_;
  std::vector<Symbol> resident_values_;
  std::vector<Lifetime> lifetimes_;
  Place common_scratch_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const BoundGraph& graph, Folder& folder, const KernelTarget& target) {
  return Planner(graph, folder, target).build();
}

}  // namespace tarn
