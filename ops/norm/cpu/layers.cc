// Layer norm. A batch of rows goes through its sums and its results while it is in the nearest
// cache. Threads share out bands of batches, each with its own totals for the parameters'
// gradients.

#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/norm/cpu/microkernels.h"
#include "ops/norm/formulas.h"

namespace tarn::norms::cpu {
namespace {

using Index = std::int64_t;

constexpr Index most_rows = 64;

class Batch {
 public:
  Batch(const Problem& problem, const Operands& operands, Index first, Index rows)
      : problem_(problem),
        operands_(operands),
        first_(first),
        terms_{{term_memory_, statistics_type(operands.x.dtype)}, most_rows},
        block_{.x = operands.x.at(first * problem.channels),
               .other = operands.other.at(first * problem.channels),
               .result = operands.result.at(first * problem.channels),
               .rows = rows,
               .width = problem.channels,
               .stride = problem.channels,
               .terms = term_memory_,
               .term_stride = most_rows,
               .firsts = firsts_,
               .seconds = seconds_,
               .scale = operands.scale.data,
               .bias = operands.bias.data,
               .adds = operands.result.adds} {
    std::fill_n(firsts_, rows, 0);
    std::fill_n(seconds_, rows, 0);
  }

  void forward(const Passes& passes) {
    for (Index row = 0; row < block_.rows; ++row) {
      terms_.set(centre, row, first_element(problem_, operands_, 0, (first_ + row) * block_.width));
    }
    passes.forward_sums(block_);
    for (Index row = 0; row < block_.rows; ++row) {
      const Statistics found = statistics_of(problem_, total(row), terms_.get(centre, row));
      const double inverse = inverse_deviation(found.variance, problem_.epsilon);
      operands_.mean.store(first_ + row, found.mean);
      operands_.spread.store(first_ + row, inverse);
      terms_.set(centre, row, found.mean);
      terms_.set(factor, row, inverse);
    }
    if (block_.result != nullptr) passes.forward(block_);
  }

  /// Adds the gradients of the bias and then the scale to `totals`, unless that is null.
  void backward(const Microkernels& kernels, double* totals) {
    for (Index row = 0; row < block_.rows; ++row) {
      terms_.set(centre, row, operands_.mean[first_ + row]);
      terms_.set(factor, row, operands_.spread[first_ + row]);
    }
    if (totals != nullptr) {
      Block by_column = block_;
      by_column.firsts = totals;
      by_column.seconds = totals + block_.width;
      kernels.layer_parameter_sums(by_column);
    }
    if (block_.result == nullptr) return;
    kernels.layer.backward_sums(block_);
    for (Index row = 0; row < block_.rows; ++row) {
      terms_.set(row, correction_of(problem_, total(row), terms_.get(factor, row)));
    }
    kernels.layer.backward(block_);
  }

 private:
  Sums total(Index row) const { return {firsts_[row], seconds_[row]}; }

  const Problem& problem_;
  const Operands& operands_;
  Index first_;
  alignas(double) std::byte term_memory_[term_count * most_rows * sizeof(double)];
  double firsts_[most_rows];
  double seconds_[most_rows];
  TermTable terms_;
  Block block_;
};

void store_parameter_gradients(const Operands& operands, const double* totals, Index bands,
                               Index width) {
  for (Index column = 0; column < width; ++column) {
    Sums sums;
    for (Index at = column; at < 2 * bands * width; at += 2 * width) {
      sums.add({totals[at], totals[at + width]});
    }
    operands.bias_gradient.store(column, sums.first);
    operands.scale_gradient.store(column, sums.second);
  }
}

}  // namespace

Kernel prepare_layers(const Plan& plan, int threads) {
  constexpr Index batch_elements = 2048;
  constexpr Index most_bands = 64;
  const bool is_backward = plan.step == Step::backward;
  const Index width = plan.channels;
  // Backward, adding to a band's totals costs as much as a few rows.
  const Index batch_rows =
      std::clamp<Index>(batch_elements / std::max<Index>(width, 1), is_backward ? 8 : 1, most_rows);
  const Index band_rows =
      is_backward ? std::max(most_rows, ceil_div(plan.rows, most_bands)) : batch_rows;
  const Index bands = ceil_div(plan.rows, band_rows);
  const Microkernels* const kernels = &microkernels(plan.dtype());
  threads = threads_for(2 * plan.rows * width * static_cast<Index>(size_of(plan.dtype())), threads);

  const auto run = [=](const KernelCall& call) {
    const Operands operands = plan.operands(call);
    const bool has_totals =
        operands.scale_gradient.data != nullptr || operands.bias_gradient.data != nullptr;
    auto* const all_totals = reinterpret_cast<double*>(call.scratch);
    parallel_for(bands, threads, [&](Index begin, Index end, int) {
      for (Index band = begin; band < end; ++band) {
        double* const totals = has_totals ? all_totals + 2 * band * width : nullptr;
        if (has_totals) std::fill_n(totals, 2 * width, 0);
        const Index last = std::min((band + 1) * band_rows, plan.rows);
        for (Index row = band * band_rows; row < last; row += batch_rows) {
          Batch batch(plan, operands, row, std::min(batch_rows, last - row));
          is_backward ? batch.backward(*kernels, totals) : batch.forward(kernels->layer);
        }
      }
    });
    if (has_totals) store_parameter_gradients(operands, all_totals, bands, width);
  };
  return {.run = run,
          .name = "layer norm " + target_name(kernels->target),
          .scratch_bytes =
              is_backward ? static_cast<std::size_t>(2 * bands * width) * sizeof(double) : 0};
}

}  // namespace tarn::norms::cpu
