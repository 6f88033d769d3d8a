#include "ops/conv/cpu/forward/winograd_transforms.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu/forward/winograd_transforms.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/prefetch.h"
#include "ops/conv/cpu/winograd_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

template <class Form>
struct Transforms {
  static constexpr int outputs = Form::outputs;
  static constexpr int side = outputs + 2;

  /// The next tile has its first two columns in common with this one.
  static HWY_INLINE void prefetch_next_input(const float* const* cells, std::int64_t ahead) {
#pragma GCC unroll 36
    for (int i = 0; i < side * side; ++i) {
      if (i % side >= 2) prefetch_to_read(address_past(cells[i], ahead));
    }
  }

  static HWY_INLINE void prefetch_next_output(const OutputTile& tile, std::int64_t at) {
    const Epilogue& epilogue = tile.epilogue;
    const bool has_residual = epilogue.residual != nullptr && epilogue.residual != tile.y;
#pragma GCC unroll 16
    for (int i = 0; i < outputs * outputs; ++i) {
      const std::int64_t cell = i / outputs * tile.row_step + i % outputs + outputs;
      prefetch_to_write(address_past(tile.y, cell * tile.cell_step + at));
      if (has_residual)
        prefetch_to_read(address_past(epilogue.residual, cell * epilogue.residual_row_step + at));
    }
  }

  static HWY_FLATTEN void input(const float* const* cells, std::int64_t channels, float* points,
                                std::int64_t point_step) {
    for (std::int64_t start = 0; start < channels; start += lanes) {
      const std::int64_t at = std::min(start, channels - lanes);
      if (start % line_floats == 0) prefetch_next_input(cells, at + outputs * channels);
      along_both_axes<Form::input, side>(
          side,
          [&](int row, int column)
              HWY_ATTR { return hn::LoadU(Floats(), cells[row * side + column] + at); },
          [&](int row, const Line<side>& line)
              HWY_ATTR { store_points(line, row, points + at, point_step); });
    }
  }

  static HWY_FLATTEN void weights(const float* taps, std::int64_t count, float* points,
                                  std::int64_t point_step) {
    for (std::int64_t at = 0; at < count; at += lanes) {
      along_both_axes<Form::weights, 3>(
          side,
          [&](int row, int column)
              HWY_ATTR { return hn::LoadU(Floats(), taps + (row * 3 + column) * count + at); },
          [&](int row, const Line<side>& line)
              HWY_ATTR { store_points(line, row, points + at, point_step); });
    }
  }

  static HWY_INLINE void output_vector(const float* points, std::int64_t point_step,
                                       const OutputTile& tile, std::int64_t at,
                                       std::int64_t count) {
    along_both_axes<Form::output, side>(
        tile.rows,
        [&](int row, int column) HWY_ATTR {
          return hn::LoadU(Floats(), points + (row * side + column) * point_step + at);
        },
        [&](int row, const Line<outputs>& line) HWY_ATTR {
#pragma GCC unroll 4
          for (int column = 0; column < outputs; ++column) {
            if (column >= tile.columns) break;
            const std::int64_t cell = row * tile.row_step + column;
            store_up_to(finished(line.at[column], tile.epilogue, cell, at, count),
                        tile.y + cell * tile.cell_step + at, count);
          }
        });
  }

  static HWY_FLATTEN void output(const float* points, std::int64_t point_step,
                                 const OutputTile& where) {
    // A copy, which no store can change.
    const OutputTile tile = where;
    std::int64_t at = 0;
    for (; at + lanes <= tile.channels; at += lanes) {
      if (at % line_floats == 0) prefetch_next_output(tile, at);
      output_vector(points, point_step, tile, at, lanes);
    }
    if (at < tile.channels) output_vector(points, point_step, tile, at, tile.channels - at);
  }

  static WinogradTransforms all() { return {input, weights, output}; }
};

}  // namespace

WinogradTransforms target_winograd_transforms(Algorithm algorithm) {
  return algorithm == Algorithm::winograd4 ? Transforms<FourOutputs>::all()
                                           : Transforms<TwoOutputs>::all();
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::cpu {

HWY_EXPORT(target_winograd_transforms);

WinogradTransforms winograd_transforms(Algorithm algorithm) {
  return HWY_DYNAMIC_DISPATCH(target_winograd_transforms)(algorithm);
}

}  // namespace tarn::cpu
#endif
