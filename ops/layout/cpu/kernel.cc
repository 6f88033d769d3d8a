#include "ops/layout/cpu/kernel.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/layout/cpu/tails.h"
#include "ops/layout/cpu/tiles.h"
#include "ops/layout/plan.h"

namespace tarn::layout::cpu {
namespace {

/// Boxes, and the threads that share their tiles. All boxes advance together in steps, so that
/// those whose cells alternate in memory meet in the cache.
class Job {
 public:
  Job(std::vector<Box> boxes, int most_threads) : boxes_(std::move(boxes)) {
    std::int64_t bytes = 0;
    for (const Box& box : boxes_) bytes += box.bytes();
    threads_ = threads_for(2 * bytes, most_threads);
    // Large tiles give the prefetcher long runs, but every thread needs several.
    constexpr std::int64_t most = 128 << 10;
    const std::int64_t step_bytes =
        threads_ > 1 ? std::clamp<std::int64_t>(bytes / (8 * threads_), 16 << 10, most) : most;
    steps_ = std::max<std::int64_t>(ceil_div(bytes, step_bytes), 1);
    for (Box& box : boxes_) {
      const std::int64_t share = std::max<std::int64_t>(ceil_div(box.bytes(), steps_), 4 << 10);
      cut_into_tiles(box, boxes_.size() > 1 ? share : step_bytes);
    }
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const {
    parallel_for(steps_, threads_, [&](std::int64_t begin, std::int64_t end, int) {
      const std::int64_t stride = boxes_.size() == 1 ? end - begin : 1;
      for (std::int64_t step = begin; step < end; step += stride) {
        for (std::size_t i = 0; i < boxes_.size(); ++i) {
          const Route& route = boxes_[i].route;
          const void* from = route.input == Route::no_input ? nullptr : inputs.data()[route.input];
          mover_.move(boxes_[i], static_cast<const std::uint8_t*>(from),
                      static_cast<std::uint8_t*>(outputs.data()[route.output]), first_tile(i, step),
                      first_tile(i, step + stride));
        }
      }
    });
  }

  std::string name() const { return "tiles " + target_name(mover_.target); }
  std::size_t held_bytes() const { return boxes_.size() * sizeof(Box); }

 private:
  std::int64_t first_tile(std::size_t box, std::int64_t step) const {
    const std::int64_t tiles = boxes_[box].tile_count;
    if (step == 0 || step == steps_) return step == 0 ? 0 : tiles;
    // The phase spreads boxes of few tiles over the steps.
    const double phase = static_cast<double>(box) / static_cast<double>(boxes_.size());
    const double share = static_cast<double>(step) / static_cast<double>(steps_);
    return static_cast<std::int64_t>(static_cast<double>(tiles) * share + phase);
  }

  std::vector<Box> boxes_;
  int threads_;
  std::int64_t steps_;
  TileMover mover_ = tile_mover();
};

}  // namespace

Kernel prepare(const Pieces& pieces, const KernelSpec& spec) {
  const Job job(boxes_of(pieces, spec.outputs[0].dtype, spec.requests), spec.threads);
  return {.run = [job](const KernelCall& call) { job.run(call.inputs, call.outputs); },
          .name = job.name(),
          .held_bytes = job.held_bytes()};
}

std::function<void(void* data)> tail_zeroer(const TensorType& type, int threads) {
  const Dims logical_shape = type.logical_shape();
  if (logical_shape.product() == type.size()) return {};
  Pieces tails = pieces_of({type.layout, type.layout, logical_shape, type.dtype});
  std::erase_if(tails, [](const Piece& piece) { return !piece.route.is_fill; });
  const Job job(boxes_of(tails, type.dtype, std::array{Request::write}), threads);
  return [job](void* data) { job.run({}, {&data, 1}); };
}

}  // namespace tarn::layout::cpu
