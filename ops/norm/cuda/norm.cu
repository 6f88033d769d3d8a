// The normalisations on a GPU. Sums are doubles, and are added in a fixed order.
//
// In `sum_lines` and `map_lines` a thread keeps its channels, and so its terms, while it walks over
// a chunk of rows. Between them, a warp for each group turns the chunks' sums into terms.

#include "core/cuda/collective.h"
#include "ops/cuda/families.h"
#include "ops/floating.h"
#include "ops/norm/cuda/walk.h"

namespace tarn::norms::gpu {
namespace {

__device__ Sums sum_in_warp(const Sums& sums, int width = warp_size) {
  return reduce_in_warp(sums, Added(), width);
}

/// The terms of a thread's lanes.
template <class T>
struct Terms {
  using Value = Compute<T>;

  __device__ Terms(const Work& work, const Walker& walker) {
#pragma unroll
    for (int term = 0; term < term_count; ++term) {
      const auto* const from = static_cast<const Value*>(work.terms.numbers.data) +
                               term * work.terms.length + walker.sample * work.problem.channels;
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) of[term][lane] = from[walker.channel_of(lane)];
    }
  }

  __device__ Value affine(int lane, Value x) const {
    return std::fma(x - of[centre][lane], of[factor][lane], of[offset][lane]);
  }
  /// dy, taken back through the ReLU if there is one.
  __device__ Value gated(int lane, Value x, Value dy, bool relu) const {
    return relu && affine(lane, x) <= 0 ? 0 : dy;
  }

  Value of[term_count][lanes];
};

template <class T>
__global__ void __launch_bounds__(default_block_size) sum_lines(Work work) {
  const Walker walker(work);
  const Problem& problem = work.problem;
  const Operands& operands = work.operands;
  Sums sums[lanes];
  if (problem.is_layer) {
    walker.for_each_pack([&](const Place& place) {
      const auto mean = static_cast<const Compute<T>*>(operands.mean.data)[place.row];
      const auto inverse = static_cast<const Compute<T>*>(operands.spread.data)[place.row];
      const auto x = load<T>(operands.x, place), dy = load<T>(operands.other, place);
#pragma unroll
      for (int i = 0; i < lanes; ++i) sums[i].add({dy[i], dy[i] * (x[i] - mean) * inverse});
    });
  } else {
    const Terms<T> terms(work, walker);
    const bool is_backward = problem.step == Step::backward;
    walker.for_each_pack([&](const Place& place) {
      const auto x = load<T>(operands.x, place);
      const auto dy = is_backward ? load<T>(operands.other, place) : x;
#pragma unroll
      for (int i = 0; i < lanes; ++i) {
        const double distance = double{x[i]} - terms.of[centre][i];
        const double value = is_backward ? terms.gated(i, x[i], dy[i], problem.relu) : distance;
        if (i < place.count) sums[i].add({value, value * distance});
      }
    });
  }
  walker.store_partials(sums);
}

template <class T>
__global__ void __launch_bounds__(default_block_size) map_lines(Work work) {
  const Walker walker(work);
  const Terms<T> terms(work, walker);
  const Operands& operands = work.operands;
  const bool relu = work.problem.relu;
  walker.for_each_pack([&](const Place& place) {
    auto x = load<T>(operands.x, place);
    const bool has_other = operands.other.data != nullptr;
    const auto other = has_other ? load<T>(operands.other, place) : decltype(x){};
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      if (work.problem.step == Step::backward) {
        x[i] = terms.gated(i, x[i], other[i], relu) * terms.of[factor][i] +
               ((x[i] - terms.of[centre][i]) * terms.of[slope][i] + terms.of[shift][i]);
      } else {
        const auto y = terms.affine(i, x[i]) + other[i];
        x[i] = relu && y < 0 ? 0 : y;
      }
    }
    store<T>(operands.result, place, x);
  });
}

/// What the warp of a group does.
enum class Job : std::uint8_t { choose_centre, measure, load_statistics, correct };

__global__ void set_terms(Work work, Job job) {
  const Problem& problem = work.problem;
  const Operands& operands = work.operands;
  const Index group = grid_thread() / warp_size;
  if (group >= problem.samples * problem.groups) return;
  const Index lane = threadIdx.x % warp_size;
  const Index sample = group / problem.groups;
  const Index first = group % problem.groups * problem.group_size;

  Sums sums;
  if (job == Job::measure || job == Job::correct) {
    for (Index i = lane; i < problem.group_size * work.walk.chunks; i += warp_size) {
      const Index channel = first + i % problem.group_size;
      sums.add(work.partial(sample, i / problem.group_size, channel),
               job == Job::correct ? operands.scale[channel] : 1);
    }
    sums = sum_in_warp(sums);
  }
  // Without sums, the mean is the first element.
  const Statistics found =
      problem.step == Step::forward
          ? statistics_of(problem, sums, first_element(problem, operands, sample, first))
          : Statistics{operands.mean[group], operands.spread[group]};
  if (job == Job::measure && lane == 0) {
    operands.mean.store(group, found.mean);
    operands.spread.store(group, found.variance);
  }
  const double inverse = inverse_deviation(found.variance, problem.epsilon);
  for (Index channel = first + lane; channel < first + problem.group_size; channel += warp_size) {
    const Index index = sample * problem.channels + channel;
    work.terms.set(index, operands, channel, found.mean, inverse);
    if (job == Job::correct) work.terms.set(index, correction_of(problem, sums, inverse));
  }
}

/// A warp for each channel.
__global__ void store_parameter_gradients(Work work) {
  const Problem& problem = work.problem;
  const Index channel = grid_thread() / warp_size;
  if (channel >= problem.channels) return;
  const Index lane = threadIdx.x % warp_size;
  Sums sums;
  for (Index i = lane; i < problem.samples * work.walk.chunks; i += warp_size) {
    const Index sample = i / work.walk.chunks;
    Sums partial = work.partial(sample, i % work.walk.chunks, channel);
    if (!problem.is_layer) {
      const double variance = work.operands.spread[problem.group_of(sample, channel)];
      partial.second *= inverse_deviation(variance, problem.epsilon);
    }
    sums.add(partial);
  }
  sums = sum_in_warp(sums);
  if (lane != 0) return;
  work.operands.bias_gradient.store(channel, sums.first);
  work.operands.scale_gradient.store(channel, sums.second);
}

/// A layer norm, or its dx. A row has `team` threads, a warp at most or the whole block, and their
/// second sweep over it finds it in cache.
template <class T>
__global__ void __launch_bounds__(default_block_size)
    normalise_rows(Problem problem, Operands operands, int team) {
  using Value = Compute<T>;
  const bool is_backward = problem.step == Step::backward;
  const Index member = threadIdx.x % team;
  const bool is_inside = grid_thread() / team < problem.rows;
  const Index row = min_of(grid_thread() / team, problem.rows - 1);
  const auto for_each_pack = [&](const auto& visit) {
    for (Index at = member * lanes; is_inside && at < problem.channels; at += Index{team} * lanes) {
      const Place of_column{at, row, static_cast<int>(min_of<Index>(problem.channels - at, lanes))};
      const Place place{row * problem.channels + at, row, of_column.count};
      visit(place, load<T>(operands.x, place), load<T>(operands.scale, of_column),
            is_backward ? load<T>(operands.other, place) : load<T>(operands.bias, of_column));
    }
  };

  double middle = 0;
  if (is_inside) {
    middle = is_backward ? operands.mean[row]
                         : first_element(problem, operands, 0, row * problem.channels);
  }
  Sums sums;
  for_each_pack([&](const Place& place, const auto& x, const auto& scale, const auto& dy) {
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      const double distance = x[i] - middle;
      const double value = is_backward ? dy[i] * scale[i] : distance;
      if (i < place.count) sums.add({value, value * distance});
    }
  });
  sums = team <= warp_size ? sum_in_warp(sums, team) : reduce_in_block(sums, Added());

  const Statistics found = statistics_of(problem, sums, middle);
  const double inverse =
      is_backward ? operands.spread[row] : inverse_deviation(found.variance, problem.epsilon);
  if (!is_backward && is_inside && member == 0) {
    operands.mean.store(row, found.mean);
    operands.spread.store(row, inverse);
  }
  if (operands.result.data == nullptr) return;
  const Correction correction = correction_of(problem, sums, inverse);
  const auto mean = static_cast<Value>(is_backward ? middle : found.mean);
  const auto times = static_cast<Value>(inverse);
  for_each_pack([&](const Place& place, auto x, const auto& scale, const auto& other) {
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      const Value distance = x[i] - mean;
      x[i] = is_backward ? other[i] * scale[i] * times +
                               (distance * Value(correction.slope) + Value(correction.shift))
                         : distance * times * scale[i] + other[i];
    }
    store<T>(operands.result, place, x);
  });
}

__global__ void update_statistics(Update update, const Status* status) {
  if (status != nullptr && status->code != 0) return;
  for (auto i = grid_thread(); i < update.channels; i += grid_threads()) update.apply(i);
}

/// Exactly enough blocks for `team` threads to each item.
LaunchShape teams_for_each(Index items, int team) {
  return {static_cast<unsigned>(ceil_div<Index>(items * team, default_block_size))};
}

/// The kernels that depend on the element type.
struct Kernels {
  void (*sum)(Work);
  void (*map)(Work);
  void (*rows)(Problem, Operands, int);
};

void sum(const Kernels& kernels, const Work& work, Stream stream) {
  if (work.problem.samples > 0) launch(kernels.sum, work.lines_shape(), stream, work);
  if (work.operands.scale_gradient.data != nullptr || work.operands.bias_gradient.data != nullptr) {
    launch(store_parameter_gradients, teams_for_each(work.problem.channels, warp_size), stream,
           work);
  }
}

void run_channels(const Kernels& kernels, const Work& work, Stream stream) {
  const Problem& problem = work.problem;
  if (problem.samples == 0) return sum(kernels, work, stream);
  const LaunchShape warps = teams_for_each(problem.samples * problem.groups, warp_size);
  const bool measures = problem.step == Step::forward;
  launch(set_terms, warps, stream, work, measures ? Job::choose_centre : Job::load_statistics);
  if (problem.step != Step::apply) {
    sum(kernels, work, stream);
    launch(set_terms, warps, stream, work, measures ? Job::measure : Job::correct);
  }
  if (work.operands.result.data != nullptr) launch(kernels.map, work.lines_shape(), stream, work);
}

void run_layers(const Kernels& kernels, const Work& work, Stream stream) {
  const Problem& problem = work.problem;
  const Operands& operands = work.operands;
  // These come first, because dx may overwrite what they read.
  if (operands.scale_gradient.data != nullptr || operands.bias_gradient.data != nullptr) {
    sum(kernels, work, stream);
  }
  if (problem.rows == 0) return;
  constexpr Index widest_for_a_warp = 2048;
  const int team = problem.channels > widest_for_a_warp
                       ? default_block_size
                       : power_of_two(ceil_div<Index>(problem.channels, 2 * lanes), warp_size);
  launch(kernels.rows, teams_for_each(problem.rows, team), stream, problem, operands, team);
}

Kernel prepare(const Plan& plan) {
  const Kernels kernels = visit_floating(plan.dtype(), []<class T>(std::type_identity<T>) {
    return Kernels{sum_lines<T>, map_lines<T>, normalise_rows<T>};
  });
  const Walk walk(plan);
  const Index entries = plan.samples * plan.channels;
  const auto partial_bytes = static_cast<std::size_t>(entries * walk.chunks) * sizeof(Sums);
  const auto run = [=](const KernelCall& call) {
    const Work work{plan,
                    walk,
                    plan.operands(call),
                    reinterpret_cast<Sums*>(call.scratch),
                    {{call.scratch + partial_bytes, statistics_type(plan.dtype())}, entries}};
    (plan.is_layer ? run_layers : run_channels)(kernels, work, call.stream);
  };
  return {.run = run,
          .name = plan.is_layer ? "layer norm" : "norm",
          .scratch_bytes =
              partial_bytes + static_cast<std::size_t>(term_count * entries) * sizeof(double)};
}

Kernel prepare_update(const KernelSpec& spec) {
  const auto run = [plan = Update(spec)](const KernelCall& call) {
    launch(update_statistics, threads_for_each(plan.channels), call.stream, plan.on(call),
           call.status);
  };
  return {.run = run, .name = "running statistics"};
}

}  // namespace
}  // namespace tarn::norms::gpu

void tarn::gpu::register_norm(Registry& registry) {
  for (const Op* const op : registry.all()) {
    const auto* const plan = op->find<norms::FPlan>();
    if (plan == nullptr) continue;
    registry.at(op->name()).set<FCompute<Gpu>>([plan](const KernelSpec& spec) {
      return norms::gpu::prepare((*plan)(spec));
    });
  }
  registry.at("UpdateRunningStatistics").set<FCompute<Gpu>>(norms::gpu::prepare_update);
}
