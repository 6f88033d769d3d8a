// Quantisation in tiles. Halves and int32 go through floats that stay in the nearest cache.

#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/elementwise/cpu/rows.h"
#include "ops/quantize/cpu/microkernels.h"
#include "ops/quantize/plan.h"

namespace tarn::quantization::cpu {
namespace {

using elementwise::cpu::Conversion;
using elementwise::cpu::conversion;
using Index = std::int64_t;

constexpr Index tile_size = 1024;

/// The scale and the zero point of every element of a tile.
class TileScales {
 public:
  TileScales(const Plan& plan, const float* scales, const float* zeros, Index start, Index size) {
    Index position = start % plan.inner;
    Index middle = start / plan.inner % plan.count;
    Index outer = start / plan.inner / plan.count;
    for (Index done = 0; done < size;) {
      const Index block = middle / plan.block_size;
      const Index first = plan.scale_index(outer, block, position);
      // Without varying inside, the rest of a block has one scale.
      const Index lines =
          plan.varies_inside ? 1 : std::min((block + 1) * plan.block_size, plan.count) - middle;
      const Index run = std::min(lines * plan.inner - position, size - done);
      if (run == size) {
        given = {scales + first, zeros + first, !plan.varies_inside};
        return;
      }
      spread(scales + first, plan.varies_inside, run, scales_ + done);
      spread(zeros + first, plan.varies_inside, run, zeros_ + done);
      done += run;
      position = 0;
      if ((middle += lines) < plan.count) continue;
      middle = 0;
      ++outer;
    }
  }

  Scales given{scales_, zeros_, false};

 private:
  static void spread(const float* from, bool varies, Index count, float* to) {
    varies ? std::copy_n(from, count, to) : std::fill_n(to, count, *from);
  }

  float scales_[tile_size];
  float zeros_[tile_size];
};

class Engine {
 public:
  Engine(const Plan& plan, int threads)
      : plan_(plan),
        threads_(threads_for(2 * plan.size * Index{sizeof(float)}, threads)),
        quantizes_(plan.direction == Direction::quantize),
        from_real_(conversion(plan.real, DType::float32)),
        from_integer_(conversion(plan.integer, DType::float32)),
        to_real_(conversion(DType::float32, plan.real)),
        kernels_(microkernels(plan.integer)) {}

  void operator()(const KernelCall& call) const {
    auto* const scales = reinterpret_cast<float*>(call.scratch);
    float* const zeros = scales + plan_.scale_count;
    from_real_(call.inputs[1], scales, plan_.scale_count);
    from_integer_(call.inputs[2], zeros, plan_.scale_count);
    const auto x_bytes = static_cast<Index>(size_of(quantizes_ ? plan_.real : plan_.integer));
    const auto y_bytes = static_cast<Index>(size_of(quantizes_ ? plan_.integer : plan_.real));
    parallel_for(ceil_div(plan_.size, tile_size), threads_, [&](Index begin, Index end, int) {
      for (Index start = begin * tile_size; start < end * tile_size; start += tile_size) {
        const Index size = std::min(tile_size, plan_.size - start);
        const TileScales tile(plan_, scales, zeros, start, size);
        const void* const x = call.input<std::byte>(0) + start * x_bytes;
        void* const y = call.output<std::byte>(0) + start * y_bytes;
        quantizes_ ? quantize(x, tile.given, y, size) : dequantize(x, tile.given, y, size);
      }
    });
  }

 private:
  void quantize(const void* x, const Scales& scales, void* y, Index size) const {
    float values[tile_size];
    const bool has_halves = is_half(plan_.real);
    if (has_halves) from_real_(x, values, size);
    kernels_.quantize(has_halves ? values : static_cast<const float*>(x), scales, y, size);
  }

  void dequantize(const void* x, const Scales& scales, void* y, Index size) const {
    float values[tile_size];
    const bool has_halves = is_half(plan_.real);
    const bool is_wide = plan_.integer == DType::int32;
    if (is_wide) from_integer_(x, values, size);
    kernels_.dequantize(is_wide ? values : x, scales, has_halves ? values : static_cast<float*>(y),
                        size);
    if (has_halves) to_real_(values, y, size);
  }

  Plan plan_;
  int threads_;
  bool quantizes_;
  Conversion from_real_, from_integer_, to_real_;
  Microkernels kernels_;
};

}  // namespace

Kernel prepare(const Plan& plan, int threads) {
  return {.run = Engine(plan, threads),
          .name = "quantize " + target_name(microkernels(plan.integer).target),
          .scratch_bytes = 2 * static_cast<std::size_t>(plan.scale_count) * sizeof(float)};
}

}  // namespace tarn::quantization::cpu
