#include "ops/layout/cpu/kernel.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/layout/cpu/tails.h"
#include "ops/layout/cpu/tiles.h"
#include "ops/layout/plan.h"

namespace tarn::layout::cpu {
namespace {

/// A conversion's boxes, and the threads that share their tiles.
struct Job {
  Job(const Conversion& conversion, std::size_t output_bytes, int most_threads) {
    const auto bytes = static_cast<std::int64_t>(output_bytes);
    threads = threads_for(2 * bytes, most_threads);
    // Large tiles give the prefetcher long runs, but every thread needs several.
    boxes = plan_boxes(conversion,
                       std::clamp<std::int64_t>(bytes / (8 * threads), 16 << 10, 128 << 10));
  }

  void run(const void* from, void* to) const {
    for (const Box& box : boxes) {
      // A tail's offsets are the destination's on both sides.
      const auto* const source = static_cast<const std::uint8_t*>(box.is_tail ? to : from);
      parallel_for(box.tile_count, threads, [&](std::int64_t begin, std::int64_t end, int) {
        mover.move(box, source, static_cast<std::uint8_t*>(to), begin, end);
      });
    }
  }

  std::vector<Box> boxes;
  int threads = 1;
  TileMover mover = tile_mover();
};

}  // namespace

Kernel prepare(const KernelSpec& spec) {
  const Job job(conversion_of(spec), spec.outputs[0].bytes(), spec.threads);
  return {.run = [job](const KernelCall& call) { job.run(call.inputs[0], call.outputs[0]); },
          .name = "tiles " + target_name(job.mover.target),
          .held_bytes = job.boxes.size() * sizeof(Box)};
}

std::function<void(void* data)> tail_zeroer(const TensorType& type, int threads) {
  const Dims logical_shape = type.logical_shape();
  if (logical_shape.product() == type.size()) return {};
  Job job({type.layout, type.layout, logical_shape, type.dtype}, type.bytes(), threads);
  std::erase_if(job.boxes, [](const Box& box) { return !box.is_tail; });
  return [job](void* data) { job.run(nullptr, data); };
}

}  // namespace tarn::layout::cpu
