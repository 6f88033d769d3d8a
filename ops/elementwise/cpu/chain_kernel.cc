// Runs a chain tile by tile, with the values between its steps in the first-level cache.

#include "ops/elementwise/cpu/chain_kernel.h"

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/elementwise/cpu/tile_rows.h"
#include "ops/elementwise/cpu/vector_rows.h"

namespace tarn::elementwise::cpu {
namespace {

constexpr std::int64_t tile_elements = 1024;

class ChainRunner {
 public:
  ChainRunner(Chain chain, const ChainWalk& walk)
      : tiling(walk.plan, tile_elements, 2), chain_(std::move(chain)), walk_(walk) {
    for (const Chain::Step& step : chain_.steps) {
      kernels_.push_back(row_kernel(step.formula.function, DType::float32));
    }
  }

  void run(const KernelCall& call, std::int64_t begin, std::int64_t end) const {
    alignas(64) float values[Chain::most_steps - 1][tile_elements];
    for (Tile tile(walk_.plan, tiling, begin); begin < end; ++begin, tile.next()) {
      for (std::size_t s = 0; s < kernels_.size(); ++s) {
        const Chain::Step& step = chain_.steps[s];
        Rows work = rows_of(walk_.plan, tiling, tile);
        work.coefficients = step.formula.coefficients;
        work.output = s + 1 < kernels_.size() ? values[s] : call.output<float>(0) + tile.start();
        bool is_flat = true;
        for (std::size_t k = 0; k < step.operands.size(); ++k) {
          const auto [is_step, index] = step.operands[k];
          RowInput& input = work.inputs[k];
          input = is_step ? RowInput{.data = values[index], .row_stride = work.columns}
                          : read(call, static_cast<std::size_t>(index), tile);
          is_flat = is_flat && input.plane_skip == 0 &&
                    input.row_stride == (input.repeats ? 0 : work.columns);
        }
        if (is_flat) {
          work.columns *= work.rows;
          work.rows = work.rows_in_plane = 1;
        }
        kernels_[s](work);
      }
    }
  }

  Tiling tiling;

 private:
  RowInput read(const KernelCall& call, std::size_t input, const Tile& tile) const {
    const float* const data = call.input<float>(input);
    const int operand = walk_.operand_of[input];
    if (operand < 0) return {.data = data, .repeats = true};
    return row_input(walk_.plan, tiling, operand, data + tile.offset(operand));
  }

  Chain chain_;
  ChainWalk walk_;
  std::vector<RowKernel> kernels_;
};

}  // namespace

bool suits_chain(const Plan& plan) {
  return plan.rank == 1 || plan.axes[0].size >= 2 * std::int64_t{vector_rows().lanes};
}

Kernel prepare_chain(const Chain& chain, const ChainWalk& walk, int threads) {
  const std::int64_t passes = std::ssize(chain.steps) + 1;
  threads = threads_for(min_of(walk.plan.size, std::int64_t{1} << 32) * passes * 4, threads);
  auto run = [threads, runner = ChainRunner(chain, walk)](const KernelCall& call) {
    parallel_for(runner.tiling.count, threads,
                 [&](std::int64_t begin, std::int64_t end, int) { runner.run(call, begin, end); });
  };
  return {
      .run = std::move(run),
      .name = std::to_string(chain.steps.size()) + " steps " + target_name(vector_rows().target)};
}

}  // namespace tarn::elementwise::cpu
