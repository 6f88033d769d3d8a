// Folds [groups, count, width] to [groups, width], in one of four ways that keep the vectors full.

#include <algorithm>
#include <bit>
#include <limits>

#include "ops/reduce/cpu/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/reduce/cpu/folds.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::reduce::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T, Fold Kind>
class Folder {
 public:
  static void run(const Folding& folding) {
    const auto [groups, count, width] = folding.shape;
    if (2 * width > lanes || folding.stride != width) return columns(folding);
    if (folding.resumes) return packed(folding);
    const std::int64_t groups_in_vector = (lanes - width) / (count * width) + 1;
    if (groups_in_vector > 1 && count <= 3 * groups_in_vector) {
      return shifted(folding, groups_in_vector);
    }
    return width == 1 && count <= longest_short_row ? short_rows(folding) : packed(folding);
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Index = hwy::MakeSigned<T>;
  static constexpr D d{};
  static constexpr hn::RebindToSigned<D> di{};
  static constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(d));
  static constexpr std::int64_t batch = 8;
  static constexpr std::int64_t longest_short_row = 32 * lanes;
  static constexpr bool multiplies = Kind == Fold::product || Kind == Fold::product_of_numbers;

  static HWY_INLINE V identity() {
    using Limits = std::numeric_limits<T>;
    if (Kind == Fold::max)
      return hn::Set(d, Limits::has_infinity ? -Limits::infinity() : Limits::min());
    if (Kind == Fold::min)
      return hn::Set(d, Limits::has_infinity ? Limits::infinity() : Limits::max());
    return hn::Set(d, multiplies ? 1 : 0);
  }

  static HWY_INLINE V load(const T* from) {
    const V v = hn::LoadU(d, from);
    if constexpr (Kind == Fold::sum_of_magnitudes) {
      return hn::Abs(v);
    } else if constexpr (Kind == Fold::sum_of_squares) {
      return v * v;
    } else if constexpr (Kind == Fold::sum_of_numbers || Kind == Fold::product_of_numbers) {
      return hn::IfThenElse(hn::IsNaN(v), identity(), v);
    } else {
      return v;
    }
  }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (std::is_integral_v<T> && (Kind == Fold::max || Kind == Fold::min)) {
      return Kind == Fold::max ? hn::Max(a, b) : hn::Min(a, b);
    } else if constexpr (Kind == Fold::max) {
      return simd::HWY_NAMESPACE::maximum(a, b);
    } else if constexpr (Kind == Fold::min) {
      return simd::HWY_NAMESPACE::minimum(a, b);
    } else if constexpr (multiplies) {
      return a * b;
    } else {
      return a + b;
    }
  }

  template <int Count>
  static HWY_INLINE V tree(const T* from, std::int64_t stride) {
    if constexpr (Count == 1) {
      return load(from);
    } else {
      return combine(tree<Count / 2>(from, stride),
                     tree<Count / 2>(from + Count / 2 * stride, stride));
    }
  }

  /// Combines `v` with `count` vectors that are `stride` apart, where `count` is below 2 * `Most`.
  template <int Most = batch / 2>
  static HWY_INLINE V add_few(V v, const T* from, std::int64_t count, std::int64_t stride) {
    if (count & Most) {
      v = combine(v, tree<Most>(from, stride));
      from += Most * stride;
    }
    if constexpr (Most > 1) v = add_few<Most / 2>(v, from, count, stride);
    return v;
  }

  /// Combines each lane with those `distance`, `distance / 2`, ... and `width` lanes after it.
  static HWY_INLINE V fold_lanes(V v, std::int64_t distance, std::int64_t width) {
    for (; distance >= width; distance /= 2) {
      const auto after = hn::Iota(di, 0) + hn::Set(di, static_cast<Index>(distance));
      v = combine(v,
                  hn::TableLookupLanes(v, hn::IndicesFromVec(d, after & hn::Set(di, lanes - 1))));
    }
    return v;
  }

  /// Wide rows, a batch at a time, so that each is read from start to end.
  static void columns(const Folding& folding) {
    const auto [groups, count, width] = folding.shape;
    const std::int64_t stride = folding.stride;
    const T* from = static_cast<const T*>(folding.from);
    T* to = static_cast<T*>(folding.to);
    for (std::int64_t group = 0; group < groups; ++group, to += width) {
      bool resumes = folding.resumes;
      const auto sweep = [&](const auto& add) HWY_ATTR {
        for (std::int64_t i = 0; i < width; i += lanes) {
          hn::StoreU(add(resumes ? hn::LoadU(d, to + i) : identity(), from + i), d, to + i);
        }
        resumes = true;
      };
      std::int64_t left = count;
      for (; left >= batch; left -= batch, from += batch * stride) {
        sweep([&](V v, const T* top) HWY_ATTR { return combine(v, tree<batch>(top, stride)); });
      }
      if (left == 0) continue;
      sweep([&](V v, const T* top) HWY_ATTR { return add_few(v, top, left, stride); });
      from += left * stride;
    }
  }

  /// Narrow rows, as many to a vector as the largest power of two that fits.
  static void packed(const Folding& folding) {
    const auto [groups, count, width] = folding.shape;
    const auto rows = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(lanes / width));
    const std::int64_t step = rows * width;
    const std::int64_t vectors = count / rows;
    const std::int64_t last_lanes = count % rows * width;
    const auto in_last = hn::FirstN(d, last_lanes);
    const T* from = static_cast<const T*>(folding.from);
    T* to = static_cast<T*>(folding.to);
    for (std::int64_t group = 0; group < groups; ++group, to += width) {
      V v = identity();
      std::int64_t left = vectors;
      for (; left >= batch; left -= batch, from += batch * step) {
        v = combine(v, tree<batch>(from, step));
      }
      v = add_few(v, from, left, step);
      from += left * step;
      if (last_lanes > 0) v = combine(v, hn::IfThenElse(in_last, load(from), identity()));
      from += last_lanes;
      v = fold_lanes(v, step / 2, width);
      hn::StoreU(folding.resumes ? combine(hn::LoadU(d, to), v) : v, d, to);
    }
  }

  /// Groups so small that several start within one vector. Loads that are one row apart line up
  /// the rows of all of them, and a shuffle drops the lanes in between.
  static void shifted(const Folding& folding, std::int64_t groups_in_vector) {
    const auto [groups, count, width] = folding.shape;
    Index wanted[lanes] = {};
    for (std::int64_t group = 0, lane = 0; group < groups_in_vector; ++group) {
      for (std::int64_t i = 0; i < width; ++i) wanted[lane++] = group * count * width + i;
    }
    const auto compact = hn::SetTableIndices(d, wanted);
    const T* from = static_cast<const T*>(folding.from);
    T* to = static_cast<T*>(folding.to);
    for (std::int64_t group = 0; group < groups; group += groups_in_vector) {
      const V v = add_few<batch>(load(from), from + width, count - 1, width);
      hn::StoreU(hn::TableLookupLanes(v, compact), d, to);
      from += groups_in_vector * count * width;
      to += groups_in_vector * width;
    }
  }

  /// Lane i of each 16 bytes gets what those bytes of row i combine to.
  template <int Rows, class Row>
  static HWY_INLINE V transposed(const Row& row, int first = 0, int step = 1) {
    if constexpr (Rows == 1) {
      return row(first);
    } else {
      const V even = transposed<Rows / 2>(row, first, 2 * step);
      const V odd = transposed<Rows / 2>(row, first + step, 2 * step);
      return combine(hn::InterleaveLower(d, even, odd), hn::InterleaveUpper(d, even, odd));
    }
  }

  /// Contiguous runs of a few vectors, several at once, so that they share the work across lanes.
  static void short_rows(const Folding& folding) {
    constexpr int rows = 16 / sizeof(T);
    const std::int64_t groups = folding.shape.groups;
    const std::int64_t count = folding.shape.count;
    const std::int64_t last = (count - 1) / lanes * lanes;
    const auto in_last = hn::FirstN(d, count - last);
    const T* const from = static_cast<const T*>(folding.from);
    T* const to = static_cast<T*>(folding.to);
    for (std::int64_t group = 0; group < groups; group += rows) {
      const T* starts[rows];
      V sums[rows];
      HWY_UNROLL(4)
      for (int row = 0; row < rows; ++row) {
        starts[row] = from + std::min(group + row, groups - 1) * count;
        sums[row] = hn::IfThenElse(in_last, load(starts[row] + last), identity());
      }
      for (std::int64_t i = 0; i < last; i += lanes) {
        HWY_UNROLL(4)
        for (int row = 0; row < rows; ++row) sums[row] = combine(sums[row], load(starts[row] + i));
      }
      const V v = transposed<rows>([&](int row) HWY_ATTR { return sums[row]; });
      hn::StoreU(fold_lanes(v, lanes / 2, rows), d, to + group);
    }
  }
};

template <class T>
FoldKernel floating_fold(Fold fold) {
  switch (fold) {
    case Fold::sum: return Folder<T, Fold::sum>::run;
    case Fold::sum_of_magnitudes: return Folder<T, Fold::sum_of_magnitudes>::run;
    case Fold::sum_of_squares: return Folder<T, Fold::sum_of_squares>::run;
    case Fold::sum_of_numbers: return Folder<T, Fold::sum_of_numbers>::run;
    case Fold::product: return Folder<T, Fold::product>::run;
    case Fold::product_of_numbers: return Folder<T, Fold::product_of_numbers>::run;
    case Fold::max: return Folder<T, Fold::max>::run;
    default: return Folder<T, Fold::min>::run;
  }
}

/// Sums and products wrap around, so they are the same with and without a sign.
template <class T>
FoldKernel integer_fold(Fold fold) {
  switch (fold) {
    case Fold::max: return Folder<T, Fold::max>::run;
    case Fold::min: return Folder<T, Fold::min>::run;
    case Fold::product:
    case Fold::product_of_numbers: return Folder<std::uint64_t, Fold::product>::run;
    case Fold::sum_of_squares: return Folder<std::uint64_t, Fold::sum_of_squares>::run;
    case Fold::sum_of_magnitudes:
      if constexpr (std::is_signed_v<T>) return Folder<T, Fold::sum_of_magnitudes>::run;
      [[fallthrough]];
    default: return Folder<std::uint64_t, Fold::sum>::run;
  }
}

FoldKernel pick_fold(Fold fold, DType accumulator) {
  switch (accumulator) {
    case DType::float32: return floating_fold<float>(fold);
    case DType::float64: return floating_fold<double>(fold);
    case DType::int64: return integer_fold<std::int64_t>(fold);
    default: return integer_fold<std::uint64_t>(fold);
  }
}

}  // namespace
}  // namespace tarn::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::reduce::cpu {

HWY_EXPORT(pick_fold);

FoldKernel fold_kernel(Fold fold, DType accumulator) {
  return HWY_DYNAMIC_DISPATCH(pick_fold)(fold, accumulator);
}

}  // namespace tarn::reduce::cpu
#endif
