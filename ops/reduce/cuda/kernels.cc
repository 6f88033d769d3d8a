#include "ops/reduce/cuda/kernels.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "core/cuda/launch.h"
#include "ops/cuda/families.h"
#include "ops/reduce/cuda/pass.h"
#include "ops/reduce/cuda/rows.h"
#include "ops/reduce/engine.h"
#include "tarn/core/backend.h"

namespace tarn::reduce::gpu {
namespace {

struct Launch {
  PassKernel kernel;
  Pass pass;
  tarn::gpu::LaunchShape shape;
  /// Where a partial pass leaves its results in the scratch, and their positions if it finds any.
  std::size_t results_start = 0;
  std::size_t positions_start = 0;
};

/// A pass, and as many more as it takes to reduce its chunks.
class Engine {
 public:
  explicit Engine(Plan plan) : finds_positions_(finds_position(plan.reduction)) {
    for (std::int64_t chunks = add_launch(plan); chunks > 1; chunks = add_launch(plan)) {
      launches_.back().results_start = reserve(chunks * plan.results, plan.accumulator);
      if (finds_positions_) {
        launches_.back().positions_start = reserve(chunks * plan.results, DType::int64);
      }
      plan = plan_over_chunks(plan, chunks);
    }
  }

  std::size_t scratch_bytes() const { return scratch_bytes_; }

  void run(const KernelCall& call) const {
    PassMemory memory;
    std::copy_n(call.inputs.begin(), launches_.front().pass.operands, memory.inputs);
    for (const Launch& launch : launches_) {
      const bool is_partial = launch.pass.is_partial;
      memory.results = is_partial ? call.scratch + launch.results_start : call.outputs[0];
      if (is_partial && finds_positions_) {
        memory.found_positions =
            reinterpret_cast<std::int64_t*>(call.scratch + launch.positions_start);
      }
      tarn::gpu::launch(launch.kernel.function, launch.shape, call.stream, launch.pass, memory);
      memory = {.inputs = {memory.results}, .given_positions = memory.found_positions};
    }
  }

 private:
  /// Returns its number of chunks.
  std::int64_t add_launch(const Plan& plan) {
    const PassKernel kernel = kernel_for(plan);
    const Pass pass = make_pass(plan, kernel.state_bytes);
    const int chunks = std::max(ceil_div(pass.tiles, pass.chunk_tiles), 1);
    // A tile and half of one, between which the folds go back and forth.
    const int slots = slots_for(kernel.state_bytes);
    const int states = padded(slots) + padded(slots / 2);
    launches_.push_back({kernel,
                         pass,
                         {.grid = static_cast<unsigned>(pass.tasks.divisor() * chunks),
                          .block = block_size,
                          .shared_bytes = static_cast<std::size_t>(states * kernel.state_bytes)}});
    return chunks;
  }

  std::size_t reserve(std::int64_t count, DType dtype) {
    const std::size_t start = scratch_bytes_;
    const std::size_t bytes = static_cast<std::size_t>(count) * size_of(dtype);
    scratch_bytes_ += round_up(bytes, Backend::alignment);
    return start;
  }

  bool finds_positions_;
  std::vector<Launch> launches_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

Kernel prepare(const Plan& plan) {
  if (const auto kernel = prepare_rows(plan)) return *kernel;
  const auto engine = std::make_shared<const Engine>(plan);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "reduce",
          .scratch_bytes = engine->scratch_bytes()};
}

}  // namespace tarn::reduce::gpu

void tarn::gpu::register_reduce(Registry& registry) {
  const auto prepare = [](const reduce::Plan& plan, int) { return reduce::gpu::prepare(plan); };
  for (const Op* op : registry.all()) {
    if (const auto* const plan = op->find<reduce::FReducePlan>()) {
      registry.at(op->name()).set<FCompute<Gpu>>(reduce::compute_with(prepare, *plan));
    }
  }
}
