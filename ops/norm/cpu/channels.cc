// Batch, instance and group norm. A unit is some whole groups of one sample, and it goes through
// its sums and then its results while it may still be in cache. Threads share out the units, or the
// chunks of each unit if there are few. Both are cut by shape alone, so the bits never change.

#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/norm/cpu/microkernels.h"
#include "ops/norm/formulas.h"

namespace tarn::norms::cpu {
namespace {

using Index = std::int64_t;

/// How the work is cut. A line is a row if `inner` is 1, and otherwise one channel of a row.
struct Cuts {
  explicit Cuts(const Problem& problem) : by_column(problem.inner == 1) {
    constexpr Index stretch = 2048;
    constexpr Index chunk_elements = 16384;
    constexpr Index most_chunks = 64;
    const Index group_stretch = std::max<Index>(problem.group_size * problem.inner, 1);
    unit_channels =
        std::min(ceil_div(stretch, group_stretch) * problem.group_size, problem.channels);
    units_in_sample = ceil_div(problem.channels, unit_channels);

    const bool is_narrow = problem.channels < 64 && problem.channels % most_lanes != 0;
    fold = by_column && is_narrow && problem.rows >= 256 ? most_lanes : 1;
    columns = round_up(unit_channels * fold, most_lanes);

    const Index lines = by_column ? problem.rows : problem.rows * unit_channels;
    const Index line_size = std::max<Index>(by_column ? unit_channels : problem.inner, 1);
    chunk_lines = std::max(ceil_div(chunk_elements, line_size), ceil_div(lines, most_chunks));
    // Totals cost about as much as a few rows.
    if (by_column) chunk_lines = round_up<Index>(chunk_lines, 64);
    chunks = std::max<Index>(ceil_div(lines, chunk_lines), 1);
  }

  bool by_column;
  Index unit_channels;
  Index units_in_sample;
  /// This many narrow rows count as one, to fill the vectors.
  Index fold;
  /// The length of an array of terms or totals.
  Index columns;
  Index chunk_lines;
  Index chunks;
};

class Unit {
 public:
  static Index memory_bytes(const Cuts& cuts) {
    return (term_count + 2 * cuts.chunks) * cuts.columns * Index{sizeof(double)};
  }

  Unit(const Problem& problem, const Cuts& cuts, const Operands& operands, Index index,
       std::byte* memory, int threads)
      : problem_(problem),
        cuts_(cuts),
        operands_(operands),
        sample_(index / cuts.units_in_sample),
        first_(index % cuts.units_in_sample * cuts.unit_channels),
        channels_(std::min(cuts.unit_channels, problem.channels - first_)),
        terms_{{memory, statistics_type(operands.x.dtype)}, cuts.columns},
        totals_(reinterpret_cast<double*>(memory) + term_count * cuts.columns),
        threads_(threads) {}

  /// A backward step leaves the gradients of each channel's bias and scale in `gradients`.
  void run(const Passes& passes, Sums* gradients) const {
    problem_.step == Step::forward ? measure(passes) : load_statistics();
    if (problem_.step == Step::backward) correct(passes, gradients);
    if (operands_.result.data == nullptr) return;
    repeat_terms();
    const Microkernel write = problem_.step == Step::backward ? passes.backward : passes.forward;
    parallel_for(cuts_.chunks, threads_, [&](Index begin, Index end, int) {
      for (Index chunk = begin; chunk < end; ++chunk) run_chunk(write, chunk);
    });
  }

 private:
  /// Calls `visit` with the number of each group's statistics, and with its range of channels.
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    Index group = problem_.group_of(sample_, first_);
    for (Index begin = 0; begin < channels_; begin += problem_.group_size) {
      visit(group++, begin, begin + problem_.group_size);
    }
  }

  void measure(const Passes& passes) const {
    for_each_group([&](Index, Index begin, Index end) {
      const double element = first_element(problem_, operands_, sample_, first_ + begin);
      for (Index c = begin; c < end; ++c) terms_.set(centre, c, element);
    });
    sum(passes.forward_sums);
    for_each_group([&](Index group, Index begin, Index end) {
      Sums sums;
      for (Index c = begin; c < end; ++c) sums.add(total(c));
      const Statistics found = statistics_of(problem_, sums, terms_.get(centre, begin));
      operands_.mean.store(group, found.mean);
      operands_.spread.store(group, found.variance);
      if (operands_.result.data != nullptr) set_terms(begin, end, found);
    });
  }

  void load_statistics() const {
    for_each_group([&](Index group, Index begin, Index end) {
      set_terms(begin, end, {operands_.mean[group], operands_.spread[group]});
    });
  }

  void set_terms(Index begin, Index end, const Statistics& statistics) const {
    const double inverse = inverse_deviation(statistics.variance, problem_.epsilon);
    for (Index c = begin; c < end; ++c)
      terms_.set(c, operands_, first_ + c, statistics.mean, inverse);
  }

  void correct(const Passes& passes, Sums* gradients) const {
    sum(passes.backward_sums);
    gradients += sample_ * problem_.channels + first_;
    for_each_group([&](Index group, Index begin, Index end) {
      const double inverse = inverse_deviation(operands_.spread[group], problem_.epsilon);
      Sums scaled;
      for (Index c = begin; c < end; ++c) {
        scaled.add(total(c), operands_.scale[first_ + c]);
        gradients[c] = {total(c).first, total(c).second * inverse};
      }
      for (Index c = begin; c < end; ++c) terms_.set(c, correction_of(problem_, scaled, inverse));
    });
  }

  /// Gives each of the rows that count as one its copy of the terms.
  void repeat_terms() const {
    for (Index copy = 1; copy < cuts_.fold; ++copy) {
      for (Index from = 0; from < term_count * terms_.length; from += terms_.length) {
        const auto at = [&](Index index) {
          return static_cast<std::byte*>(terms_.numbers.at(index));
        };
        std::copy(at(from), at(from + channels_), at(from + copy * channels_));
      }
    }
  }

  double* totals_of(Index chunk) const { return totals_ + 2 * chunk * cuts_.columns; }
  Sums total(Index channel) const { return {totals_[channel], totals_[cuts_.columns + channel]}; }

  void add_totals(double* to, const double* from) const {
    for (Index c = 0; c < channels_; ++c) {
      to[c] += from[c];
      to[cuts_.columns + c] += from[cuts_.columns + c];
    }
  }

  void sum(Microkernel kernel) const {
    repeat_terms();
    parallel_for(cuts_.chunks, threads_, [&](Index begin, Index end, int) {
      // Backwards, so that this pass starts on what was written last, and the next on what it read.
      for (Index chunk = end - 1; chunk >= begin; --chunk) {
        double* const totals = totals_of(chunk);
        std::fill_n(totals, 2 * cuts_.columns, 0);
        run_chunk(kernel, chunk);
        for (Index copy = 1; copy < cuts_.fold; ++copy)
          add_totals(totals, totals + copy * channels_);
      }
    });
    for (Index chunk = 1; chunk < cuts_.chunks; ++chunk) add_totals(totals_, totals_of(chunk));
  }

  void run_chunk(Microkernel kernel, Index chunk) const {
    const auto run_block = [&](Index row, Index channel, Index rows, Index width, Index stride) {
      const Index start =
          problem_.start_of(sample_, first_ + channel) + row * problem_.channels * problem_.inner;
      if (rows == 0 || width == 0) return;
      kernel({.x = operands_.x.at(start),
              .other = operands_.other.at(start),
              .result = operands_.result.at(start),
              .rows = rows,
              .width = width,
              .stride = stride,
              .terms = terms_.numbers.at(channel),
              .term_stride = terms_.length,
              .firsts = totals_of(chunk) + channel,
              .seconds = totals_of(chunk) + cuts_.columns + channel,
              .relu = problem_.relu,
              .adds = operands_.result.adds});
    };
    Index line = chunk * cuts_.chunk_lines;
    const Index end =
        std::min(line + cuts_.chunk_lines, problem_.rows * (cuts_.by_column ? 1 : channels_));
    if (cuts_.by_column) {
      const Index left_over = (end - line) % cuts_.fold;
      run_block(line, 0, (end - line) / cuts_.fold, channels_ * cuts_.fold,
                problem_.channels * cuts_.fold);
      return run_block(end - left_over, 0, 1, channels_ * left_over, 0);
    }
    while (line < end) {
      const Index channel = line % channels_;
      const Index count = std::min(channels_ - channel, end - line);
      run_block(line / channels_, channel, count, problem_.inner, problem_.inner);
      line += count;
    }
  }

  const Problem& problem_;
  const Cuts& cuts_;
  const Operands& operands_;
  Index sample_;
  Index first_;
  Index channels_;
  TermTable terms_;
  /// For each chunk, an array of first sums and one of second sums.
  double* totals_;
  int threads_;
};

void store_parameter_gradients(const Problem& problem, const Operands& operands,
                               const Sums* of_samples) {
  for (Index c = 0; c < problem.channels; ++c) {
    Sums sums;
    for (Index s = 0; s < problem.samples; ++s) sums.add(of_samples[s * problem.channels + c]);
    operands.bias_gradient.store(c, sums.first);
    operands.scale_gradient.store(c, sums.second);
  }
}

}  // namespace

Kernel prepare_channels(const Plan& plan, int threads) {
  const Cuts cuts(plan);
  const Microkernels& kernels = microkernels(plan.dtype());
  const Passes& passes = cuts.by_column ? kernels.by_column : kernels.by_row;
  const Index units = plan.samples * cuts.units_in_sample;
  const auto element_bytes = static_cast<Index>(size_of(plan.dtype()));
  threads = threads_for(2 * element_bytes * plan.start_of(plan.samples, 0), threads);
  const bool shares_units =
      units % threads == 0 || units >= std::min<Index>(4 * threads, cuts.chunks);
  const int across = shares_units ? threads : 1;
  const int within = shares_units ? 1 : threads;
  const Index worker_bytes = Unit::memory_bytes(cuts);
  const Index gradient_count = plan.step == Step::backward ? plan.samples * plan.channels : 0;

  const auto run = [=](const KernelCall& call) {
    const Operands operands = plan.operands(call);
    auto* const gradients = reinterpret_cast<Sums*>(call.scratch + across * worker_bytes);
    parallel_for(units, across, [&](Index begin, Index end, int worker) {
      for (Index unit = begin; unit < end; ++unit) {
        Unit(plan, cuts, operands, unit, call.scratch + worker * worker_bytes, within)
            .run(passes, gradients);
      }
    });
    if (plan.step == Step::backward) store_parameter_gradients(plan, operands, gradients);
  };
  return {.run = run,
          .name = std::string(cuts.by_column ? "norm columns " : "norm rows ") +
                  (plan.relu ? "relu " : "") + target_name(kernels.target),
          .scratch_bytes = static_cast<std::size_t>(across * worker_bytes +
                                                    gradient_count * Index{sizeof(Sums)})};
}

}  // namespace tarn::norms::cpu
