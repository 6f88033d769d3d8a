// The rare results of Lp whose powers overflow or underflow, redone one at a time.

#include <cmath>

#include "ops/pooling/cpu/interludes.h"

namespace tarn::pooling::cpu {
namespace {

class Rescue {
 public:
  explicit Rescue(const PausedTile& paused)
      : paused_(paused),
        p_(paused.strategy.task.geometry.p),
        is_signed_(paused.strategy.task.geometry.has_signed_cubes) {}

  double forward(const Extent& index) const {
    double largest = 0;
    for_each_source(index, [&](const Extent& cell) {
      const double size = std::abs(read(Memory::source, cell));
      if (size > largest || std::isnan(size)) largest = size;
    });
    // An inf or a NaN decides the result as it stands.
    const double scale = std::isfinite(largest) ? largest : 1;
    if (scale == 0) return 0;
    double sum = 0;
    for_each_source(index, [&](const Extent& cell) {
      const double x = read(Memory::source, cell);
      if (std::isfinite(x) == std::isfinite(largest)) {
        sum += signed_power(x / scale, p_, is_signed_);
      }
    });
    return scale * (p_ == 3 ? std::cbrt(sum) : std::pow(sum, 1 / p_));
  }

  double backward(const Extent& index) const {
    const double x = read(Memory::beside_target, index);
    double sum = 0;
    for_each_source(index, [&](const Extent& cell) {
      const double y = read(Memory::beside_source, cell);
      if (x == 0 || y == 0) return;
      sum += read(Memory::source, cell) * signed_power(x / y, p_ - 1, !is_signed_);
    });
    return sum;
  }

 private:
  static double signed_power(double base, double exponent, bool keeps_sign) {
    const double size = std::pow(std::abs(base), exponent);
    return keeps_sign ? std::copysign(size, base) : size;
  }

  double read(Memory memory, const Extent& index) const {
    const View& view = memory == Memory::beside_target ? target_ : source_;
    const View in_memory{memory, 0, view.stride};
    return visit_dtype(paused_.strategy.task.geometry.dtype, [&]<class T>(std::type_identity<T>) {
      return static_cast<double>(element_at<T>(in_memory, paused_.bases, index));
    });
  }

  template <class Visit>
  void for_each_source(const Extent& index, const Visit& visit) const {
    const auto& maps = paused_.strategy.maps;
    Extent first;
    Extent counts;
    for (std::size_t axis = 0; axis < tile_rank; ++axis) {
      const Reach reach = maps[axis].reach(paused_.tile[axis], index[axis]);
      first[axis] = reach.first;
      counts[axis] = reach.count;
    }
    for_each_index(counts, [&](Extent cell) {
      for (std::size_t axis = 0; axis < tile_rank; ++axis) {
        cell[axis] = first[axis] + cell[axis] * maps[axis].source_step();
      }
      visit(cell);
    });
  }

  const PausedTile& paused_;
  double p_;
  bool is_signed_;
  View source_ = tensor_view(paused_.strategy, Memory::source);
  View target_ = tensor_view(paused_.strategy, Memory::target);
};

template <class Lane>
void rescue_tile(const PausedTile& paused) {
  if (*paused.program.interlude_input.values.data<Lane>(paused.bases) == 0) return;
  const Rescue rescue(paused);
  const Block& results = paused.program.interlude_output;
  for_each_index(results.extent, [&](const Extent& index) {
    Lane& result = element_at<Lane>(results.values, paused.bases, index);
    if (std::isfinite(result)) return;
    result = static_cast<Lane>(paused.strategy.is_forward() ? rescue.forward(index)
                                                            : rescue.backward(index));
  });
}

}  // namespace

Interlude lp_rescuer(const Strategy& strategy) {
  return strategy.lane == DType::float64 ? rescue_tile<double> : rescue_tile<float>;
}

}  // namespace tarn::pooling::cpu
