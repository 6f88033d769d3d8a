// Folds [groups, count, width] to [groups, width], in one of four ways that keep the vectors full.

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "ops/reduce/cpu/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/reduce/cpu/folds.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/reduce/cpu/fold_operation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::reduce::cpu::HWY_NAMESPACE {
namespace {

template <class T, Fold Kind, class From = T>
class Folder : FoldOperation<T, Kind, From> {
 public:
  static void run(const Folding& folding) {
    const auto [groups, count, width] = folding.shape;
    if (width > lanes || count == 1 || folding.stride != width) return columns(folding);
    if (folding.resumes || count > longest_short_row) return packed(folding);
    if (width > 1 || count == 2) return count <= batch ? shifted(folding) : packed(folding);
    return count <= 3 * block_lanes ? short_rows<block_lanes>(folding) : short_rows<lanes>(folding);
  }

 private:
  using Operation = FoldOperation<T, Kind, From>;
  using Operation::add_few, Operation::combine, Operation::identity, Operation::load;
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Index = hwy::MakeSigned<T>;
  static constexpr D d{};
  static constexpr hn::RebindToSigned<D> di{};
  static constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(d));
  static constexpr std::int64_t batch = 8;
  static constexpr std::size_t line_bytes = 64;
  static constexpr std::size_t prefetch_bytes = 2048;
  static constexpr std::int64_t longest_short_row = 32 * lanes;
  /// The lanes of a block of 16 bytes, within which shuffles are cheap.
  static constexpr int block_lanes = 16 / sizeof(T);

  /// The processor's own prefetcher falls behind loops that do more than add.
  template <int Vectors = 1>
  static HWY_INLINE void prefetch_after(const From* from) {
    HWY_UNROLL(8)
    for (std::size_t line = 0; line < Vectors * lanes * sizeof(From); line += line_bytes) {
      hwy::Prefetch(reinterpret_cast<const char*>(from) + prefetch_bytes + line);
    }
  }

  /// With few loads, the branches of `add_few` take most of the time. So for float, this gives
  /// `work` a count of 2 to `batch` as a constant.
  template <int Count = 2, class Work>
  static HWY_INLINE void with_constant(std::int64_t count, const Work& work) {
    if constexpr (!std::is_same_v<From, float>) {
      work(count);
    } else if (count == Count) {
      work(std::integral_constant<int, Count>());
    } else if constexpr (Count < batch) {
      with_constant<Count + 1>(count, work);
    }
  }

  template <class Count>
  static HWY_INLINE V add_rows(const From* from, Count count, std::int64_t stride) {
    if constexpr (std::is_integral_v<Count>) {
      return add_few(load(from), from + stride, count - 1, stride);
    } else {
      return Operation::template tree<Count::value>(from, stride);
    }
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
    // The processor follows long rows by itself, but not a batch of short ones.
    const bool prefetches = stride == width && width * sizeof(From) <= 1024;
    const From* from = static_cast<const From*>(folding.from);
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
        const From* next = from + batch * stride;
        sweep([&](V v, const From* top) HWY_ATTR {
          if (prefetches) prefetch_after<batch>(std::exchange(next, next + batch * lanes));
          return combine(v, Operation::template tree<batch>(top, stride));
        });
      }
      if (left == 0) continue;
      sweep([&](V v, const From* top) HWY_ATTR { return add_few(v, top, left, stride); });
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
    const From* from = static_cast<const From*>(folding.from);
    T* to = static_cast<T*>(folding.to);
    for (std::int64_t group = 0; group < groups; ++group, to += width) {
      V v = identity();
      std::int64_t left = vectors;
      while (left >= batch) {
        // In two levels, so that neither adds up many values in a row.
        V part = identity();
        const std::int64_t stop = std::max(left - 32 * batch, batch - 1);
        for (; left > stop; left -= batch, from += batch * step) {
          prefetch_after<batch>(from);
          part = combine(part, Operation::template tree<batch>(from, step));
        }
        v = combine(v, part);
      }
      prefetch_after<batch / 2>(from);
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
  static void shifted(const Folding& folding) {
    const auto [groups, count, width] = folding.shape;
    const std::int64_t together = (lanes - width) / (count * width) + 1;
    Index wanted[lanes] = {};
    for (std::int64_t group = 0, lane = 0; group < together; ++group) {
      for (std::int64_t i = 0; i < width; ++i) wanted[lane++] = group * count * width + i;
    }
    const auto compact = hn::SetTableIndices(d, wanted);
    const From* from = static_cast<const From*>(folding.from);
    T* to = static_cast<T*>(folding.to);
    with_constant(count, [&](auto rows) HWY_ATTR {
      for (std::int64_t group = 0; group < groups; group += together) {
        prefetch_after(from);
        const V v = add_rows(from, rows, width);
        hn::StoreU(hn::TableLookupLanes(v, compact), d, to);
        from += together * count * width;
        to += together * width;
      }
    });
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

  /// A vector of `Run` lanes from each of several places that are `stride` apart.
  template <int Run, class Tag>
  static HWY_INLINE hn::Vec<Tag> load_runs(Tag tag, const From* from, std::int64_t stride) {
    constexpr int runs = hn::MaxLanes(Tag()) / Run;
    if constexpr (runs == 1) {
      return simd::HWY_NAMESPACE::load_as(tag, from);
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(tag, load_runs<Run>(half, from + runs / 2 * stride, stride),
                         load_runs<Run>(half, from, stride));
    }
  }

  /// Contiguous rows, several at once, so that they share the work across lanes. Each is read `Run`
  /// elements at a time: a whole vector, or for the shortest a block, with other rows beside it.
  template <int Run>
  static void short_rows(const Folding& folding) {
    constexpr std::int64_t most_together = lanes / Run * block_lanes;
    const std::int64_t groups = folding.shape.groups;
    const std::int64_t count = folding.shape.count;
    // If there are too few rows, each takes every place, and is added up in the same order.
    const std::int64_t together = groups < most_together ? 1 : most_together;
    const std::int64_t stride = groups < most_together ? 0 : count;
    const std::int64_t last = (count - 1) / Run * Run;
    const auto in_last = hn::RebindMask(d, (hn::Iota(di, 0) & hn::Set(di, Run - 1)) <
                                               hn::Set(di, static_cast<Index>(count - last)));
    const From* const from = static_cast<const From*>(folding.from);
    T* const to = static_cast<T*>(folding.to);
    for (std::int64_t next = 0; next < groups; next += together) {
      const std::int64_t group = std::min(next, groups - together);
      const From* const first = from + group * count;
      const auto read = [&](int row, std::int64_t i) HWY_ATTR {
        return Operation::map(load_runs<Run>(d, first + row * stride + i, block_lanes * stride));
      };
      V sums[block_lanes];
      prefetch_after<block_lanes>(first);
      HWY_UNROLL(4)
      for (int row = 0; row < block_lanes; ++row) {
        sums[row] = hn::IfThenElse(in_last, read(row, last), identity());
      }
      for (std::int64_t i = 0; i < last; i += Run) {
        prefetch_after<block_lanes>(first + most_together * (i + Run));
        HWY_UNROLL(4)
        for (int row = 0; row < block_lanes; ++row) sums[row] = combine(sums[row], read(row, i));
      }
      const V v = transposed<block_lanes>([&](int row) HWY_ATTR { return sums[row]; });
      hn::StoreU(fold_lanes(v, Run / 2, block_lanes), d, to + group);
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

template <class Half>
FoldKernel half_fold(Fold fold) {
  if (fold == Fold::sum) return Folder<float, Fold::sum, Half>::run;
  return fold == Fold::max ? Folder<float, Fold::max, Half>::run : nullptr;
}

FoldKernel pick_fold(Fold fold, DType elements) {
  switch (elements) {
    case DType::float16: return half_fold<float16>(fold);
    case DType::bfloat16: return half_fold<bfloat16>(fold);
    case DType::float32: return floating_fold<float>(fold);
    case DType::float64: return floating_fold<double>(fold);
    case DType::int64: return integer_fold<std::int64_t>(fold);
    case DType::uint64: return integer_fold<std::uint64_t>(fold);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace tarn::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::reduce::cpu {

HWY_EXPORT(pick_fold);

FoldKernel fold_kernel(Fold fold, DType elements) {
  return HWY_DYNAMIC_DISPATCH(pick_fold)(fold, elements);
}

}  // namespace tarn::reduce::cpu
#endif
