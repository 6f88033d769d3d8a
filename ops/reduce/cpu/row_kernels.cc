// The element-wise steps before and after a fold.

#include <limits>
#include <type_traits>

#include "core/simd/target_name.h"
#include "ops/reduce/cpu/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/reduce/cpu/row_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::reduce::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

template <class T>
class Rows {
 public:
  static constexpr RowKernels kernels() {
    if constexpr (std::is_integral_v<T>) {
      return {repeat, enumerate, divide, locate, look_up};
    } else {
      return {repeat, enumerate, divide,         locate,      look_up,
              scale,  root,      finite_or_zero, shifted_exp, shifted_log};
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(d));

  template <class Function, class... Inputs>
  static HWY_INLINE void transform(void* to, std::int64_t count, const Function& function,
                                   const Inputs*... inputs) {
    for (std::int64_t i = 0; i < count; i += lanes) {
      const V v = function(hn::LoadU(d, static_cast<const T*>(inputs) + i)...);
      hn::StoreU(v, d, static_cast<T*>(to) + i);
    }
  }

  static void repeat(const void* from, void* to, const FoldShape& shape) {
    (2 * shape.width > lanes ? repeat_wide : repeat_narrow)(static_cast<const T*>(from),
                                                            static_cast<T*>(to), shape);
  }

  static void repeat_wide(const T* from, T* to, FoldShape shape) {
    for (std::int64_t group = 0; group < shape.groups; ++group, from += shape.width) {
      for (std::int64_t row = 0; row < shape.count; ++row, to += shape.width) {
        transform(to, shape.width, [](V v) HWY_ATTR { return v; }, from);
      }
    }
  }

  /// One shuffle fills a vector with as many whole groups as fit, or else with whole rows of one.
  static void repeat_narrow(const T* from, T* to, FoldShape shape) {
    const std::int64_t group_size = shape.count * shape.width;
    const std::int64_t groups_in_vector = group_size < lanes ? lanes / group_size : 1;
    hwy::MakeSigned<T> sources[lanes];
    for (std::int64_t lane = 0, column = 0, row = 0, first = 0; lane < lanes; ++lane) {
      sources[lane] = first + column;
      if (++column < shape.width) continue;
      column = 0;
      if (++row < shape.count) continue;
      row = 0;
      first += shape.width;
    }
    const auto spread = hn::SetTableIndices(d, sources);
    const std::int64_t step = lanes - lanes % shape.width;
    for (std::int64_t group = 0; group < shape.groups; group += groups_in_vector) {
      const V v = hn::TableLookupLanes(hn::LoadU(d, from + group * shape.width), spread);
      for (std::int64_t i = 0; i < group_size; i += step) hn::StoreU(v, d, to + i);
      to += groups_in_vector * group_size;
    }
  }

  static void enumerate(void* to, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) static_cast<T*>(to)[i] = static_cast<T>(i);
  }

  static void divide(const void* from, void* to, std::int64_t count, std::int64_t divisor) {
    const auto by = static_cast<T>(divisor);
    if constexpr (std::is_integral_v<T>) {
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<T*>(to)[i] = by == 0 ? 0 : static_cast<const T*>(from)[i] / by;
      }
    } else {
      transform(to, count, [=](V v) HWY_ATTR { return v / hn::Set(d, by); }, from);
    }
  }

  static void locate(const void* from, const void* sought, const void* positions, void* to,
                     std::int64_t count, std::int64_t first, std::int64_t otherwise) {
    const auto choose = [=](V v, V wanted, V place) HWY_ATTR {
      auto found = v == wanted;
      if constexpr (!std::is_integral_v<T>) found = hn::Or(found, hn::IsNaN(v));
      return hn::IfThenElse(found, place + hn::Set(d, static_cast<T>(first)),
                            hn::Set(d, static_cast<T>(otherwise)));
    };
    transform(to, count, choose, from, sought, positions);
  }

  static void look_up(const void* from, const void* table, void* to, std::int64_t count,
                      std::int64_t stride) {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto row = static_cast<std::int64_t>(static_cast<const T*>(from)[i]);
      static_cast<T*>(to)[i] = static_cast<const T*>(table)[row * stride + i];
    }
  }

  static void scale(const void* from, void* to, std::int64_t count, double factor) {
    transform(to, count, [=](V v) HWY_ATTR { return v * math::constant(d, factor); }, from);
  }

  static bool root(const void* from, void* to, std::int64_t count, double least) {
    auto out_of_range = hn::FirstN(d, 0);
    for (std::int64_t i = 0; i < count; i += lanes) {
      const V v = hn::Sqrt(hn::LoadU(d, static_cast<const T*>(from) + i));
      auto bad = hn::Or(v < math::constant(d, least), hn::IsInf(v));
      if (count - i < lanes) bad = hn::And(bad, hn::FirstN(d, count - i));
      out_of_range = hn::Or(out_of_range, bad);
      hn::StoreU(v, d, static_cast<T*>(to) + i);
    }
    return hn::AllFalse(d, out_of_range);
  }

  static void finite_or_zero(const void* from, void* to, std::int64_t count) {
    transform(to, count, [](V v) HWY_ATTR { return hn::IfThenZeroElse(hn::IsInf(v), v); }, from);
  }

  static void shifted_exp(const void* from, const void* shift, void* to, std::int64_t count) {
    transform(to, count, [](V v, V by) HWY_ATTR { return math::exp(d, v - by); }, from, shift);
  }

  static void shifted_log(const void* from, const void* shift, void* to, std::int64_t count) {
    transform(to, count, [](V v, V by) HWY_ATTR { return math::log(d, v) + by; }, from, shift);
  }
};

RowKernels pick_rows(DType accumulator) {
  switch (accumulator) {
    case DType::float32: return Rows<float>::kernels();
    case DType::float64: return Rows<double>::kernels();
    case DType::int64: return Rows<std::int64_t>::kernels();
    default: return Rows<std::uint64_t>::kernels();
  }
}

std::int64_t own_target() { return HWY_TARGET; }

}  // namespace
}  // namespace tarn::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::reduce::cpu {

HWY_EXPORT(pick_rows);
HWY_EXPORT(own_target);

RowKernels row_kernels(DType accumulator) { return HWY_DYNAMIC_DISPATCH(pick_rows)(accumulator); }

std::string lanes_name() { return target_name(HWY_DYNAMIC_DISPATCH(own_target)()); }

}  // namespace tarn::reduce::cpu
#endif
