#include "runtime/plan.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <ranges>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/launch.h"
#include "graph/passes/value_map.h"
#include "runtime/arena_planner.h"

namespace tarn {
namespace {

using Block = Place::Block;

constexpr std::size_t forever = std::numeric_limits<std::size_t>::max();

TensorType type_of(const Symbol& value) { return value.type().concrete(); }

/// Nodes run depth first from the roots. In this order, each layer's weight gradient is computed as
/// soon as it can be, and the large values that it reads can go.
std::vector<Symbol> shallowest_first(std::vector<Symbol> roots) {
  ValueMap<std::size_t> depths(roots);
  for (const Symbol& result : depths.graph.nodes()) {
    std::size_t depth = 0;
    for (const Symbol& input : result.node().inputs) depth = std::max(depth, depths[input] + 1);
    depths.set_outputs(result, std::vector(result.node().outputs.size(), depth));
  }
  std::ranges::stable_sort(roots, {}, [&](const Symbol& root) { return depths[root]; });
  return roots;
}

/// Until `lay_out_arena`, the index of a Place in the arena is that of its Lifetime.
class Planner {
 public:
  Planner(const BoundGraph& bound, Folder& folder, const KernelTarget& target)
      : bound_(bound), folder_(folder), target_(target), values_(shallowest_first(bound.roots())) {}

  Plan build() && {
    find_needed_values();
    resolve_views();
    const std::vector<Symbol> order = schedule();
    find_last_reads(order);
    plan_.threads = target_.threads;
    plan_.input_count = bound_.inputs.size();
    for (std::size_t i = 0; i < plan_.input_count; ++i) {
      if (values_.graph.contains(bound_.inputs[i]))
        value(bound_.inputs[i]).place = {Block::input, i};
    }
    for (std::size_t time = 0; time < order.size(); ++time) {
      with_context([&] { return order[time].node().label(); },
                   [&] { add_step(order[time], time); });
    }
    lay_out_arena(place_outputs());
    plan_.folded_variables = folder_.folded_variables();
    return std::move(plan_);
  }

 private:
  struct Value {
    bool is_needed = false;
    /// The value whose memory this one is: itself, unless it is a view.
    Symbol source;
    std::size_t last_read = 0;
    Place place;
  };

  Value& value(const Symbol& symbol) { return values_[symbol]; }
  Value& source(const Symbol& symbol) { return value(value(symbol).source); }

  bool is_computed(const Symbol& symbol) {
    return value(symbol).is_needed && !folder_.is_fixed(symbol);
  }

  bool must_run(const Symbol& result) {
    return result.node().kind == Node::Kind::op &&
           (writes_state(result.node()) ||
            std::ranges::any_of(outputs_of(result), [&](auto& out) { return is_computed(out); }));
  }

  void find_needed_values() {
    for (const Symbol& output : bound_.outputs) value(output).is_needed = true;
    for (const Symbol& result : std::views::reverse(values_.graph.nodes())) {
      if (!must_run(result)) continue;
      for_each_kernel_input(result.node(),
                            [&](const Symbol& input, auto...) { value(input).is_needed = true; });
    }
  }

  void resolve_views() {
    for (const Symbol& result : values_.graph.nodes()) {
      for (const Symbol& output : outputs_of(result)) value(output).source = output;
      if (is_view(result.node()) && !folder_.is_fixed(result)) {
        value(result).source = value(result.node().inputs[0]).source;
      }
    }
  }

  std::vector<Symbol> schedule() {
    std::vector<Symbol> order;
    for (const Symbol& result : values_.graph.nodes()) {
      const Node& node = result.node();
      if (must_run(result) && !is_view(node) && !writes_state(node)) order.push_back(result);
    }
    for (const Symbol& update : bound_.updates) order.push_back(update.sibling(0));
    return order;
  }

  void find_last_reads(const std::vector<Symbol>& order) {
    for (std::size_t time = 0; time < order.size(); ++time) {
      for_each_kernel_input(order[time].node(),
                            [&](const Symbol& input, auto...) { source(input).last_read = time; });
    }
    for (const Symbol& output : bound_.outputs) source(output).last_read = forever;
  }

  /// Variables and folded values become residents when they are first asked for.
  Place place_of(const Symbol& symbol) {
    const Symbol& origin = value(symbol).source;
    Place& place = value(origin).place;
    if (place.block != Block::none) return place;
    place = {Block::resident, plan_.residents.size()};
    const std::shared_ptr<Variable>& variable = origin.node().variable;
    plan_.residents.push_back({variable ? variable : folder_.fold(origin)});
    if (!folder_.is_shared(origin)) plan_.held_bytes += type_of(origin).bytes();
    return place;
  }

  Place new_buffer(std::size_t bytes, std::size_t first_step, std::size_t last_step) {
    lifetimes_.push_back({bytes, first_step, last_step});
    return {Block::arena, lifetimes_.size() - 1};
  }

  /// An input's buffer that `output` may take over at this step, if there is one.
  std::optional<Place> find_reusable(const Step& step, const Symbol& output, std::size_t time) {
    const Node& node = output.node();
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
    Value& result = value(output);
    if (const std::optional<Place> reused = find_reusable(step, output, time)) {
      lifetimes_[reused->index].last_step = result.last_read;
      return result.place = *reused;
    }
    return result.place = new_buffer(type_of(output).bytes(), time, result.last_read);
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
      requests.push_back(is_computed(output) ? Request::write : Request::null);
      step.outputs.push_back(is_computed(output) ? place_output(step, output, time) : Place{});
    }

    step.kernel = prepare_kernel(*node.op, BoundSpec(node).with(requests, target_));
    if (!step.kernel.run) return;
    if (step.kernel.scratch_bytes > 0)
      step.scratch = place_scratch(step.kernel.scratch_bytes, time);
    if (step.kernel.explain_failure && plan_.status.block == Block::none) {
      plan_.status = new_buffer(sizeof(Status), 0, forever);
    }
    constexpr std::size_t typical_step_bytes = 2048;
    plan_.held_bytes += typical_step_bytes + step.kernel.held_bytes;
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

  const BoundGraph& bound_;
  Folder& folder_;
  const KernelTarget& target_;
  ValueMap<Value> values_;
  std::vector<Lifetime> lifetimes_;
  Place common_scratch_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const BoundGraph& graph, Folder& folder, const KernelTarget& target) {
  return Planner(graph, folder, target).build();
}

}  // namespace tarn
