#include "ops/reduce/cpu/kernels.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "ops/reduce/cpu/worker.h"

namespace tarn::reduce::cpu {
namespace {

/// The scratch holds what the chunks give, if there are any, and then each worker's buffers.
class Engine {
 public:
  Engine(Plan plan, int threads) : first_(std::move(plan), /*may_split=*/true), threads_(threads) {
    if (first_.chunks == 1) return;
    second_.emplace(plan_over_chunks(first_.plan, first_.chunks), /*may_split=*/false);
    plane_bytes_ = round_up(second_->bytes(), slack_bytes);
  }

  std::size_t scratch_bytes() const {
    const auto need = [&](const Pass& pass) { return threads_of(pass) * pass.worker_bytes; };
    return static_cast<std::size_t>(planes() * plane_bytes_ +
                                    std::max(need(first_), second_ ? need(*second_) : 0));
  }

  void run(const KernelCall& call) const {
    if (!second_) return run(first_, {call.inputs, call.outputs[0]}, call.scratch);
    void* const partial = call.scratch;
    void* const positions = planes() > 1 ? call.scratch + plane_bytes_ : nullptr;
    std::byte* const buffers = call.scratch + planes() * plane_bytes_;
    run(first_, {call.inputs, partial, positions}, buffers);
    const void* const input = partial;
    run(*second_, {{&input, 1}, call.outputs[0], positions}, buffers);
  }

 private:
  int planes() const { return finds_position(first_.plan.reduction) ? 2 : 1; }
  int threads_of(const Pass& pass) const {
    return pass.units() == 1 ? 1 : threads_for(pass.bytes(), threads_);
  }

  void run(const Pass& pass, const PassMemory& memory, std::byte* buffers) const {
    parallel_for(pass.units(), threads_of(pass),
                 [&](std::int64_t begin, std::int64_t end, int thread) {
                   Worker(pass, memory, buffers + thread * pass.worker_bytes).run(begin, end);
                 });
  }

  Pass first_;
  std::optional<Pass> second_;
  int threads_;
  std::int64_t plane_bytes_ = 0;
};

}  // namespace

Kernel prepare(Plan plan, int threads) {
  const auto engine = std::make_shared<const Engine>(std::move(plan), threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "reduce " + lanes_name(),
          .scratch_bytes = engine->scratch_bytes()};
}

}  // namespace tarn::reduce::cpu
