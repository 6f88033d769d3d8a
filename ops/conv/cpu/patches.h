#pragma once

// The patch matrix of one image and group has a row for each (channel, tap) and a column for each
// output cell, and holds what that tap reads there. Only one block of it ever exists at a time.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ops/conv/plan.h"
#include "ops/matmul/cpu/tile.h"

namespace tarn::cpu {

/// Where one tap falls along one axis: at `output * stride + shift`.
struct TapReach {
  TapReach(const pooling::Axis& axis, std::int64_t tap)
      : stride(axis.stride),
        shift(tap * axis.dilation - axis.pad_begin),
        first(stride == 1 ? -shift : ceil_div(-shift, stride)),
        end(stride == 1 ? axis.kept() - shift : ceil_div(axis.kept() - shift, stride)) {}

  bool is_inside(std::int64_t output) const { return output >= first && output < end; }
  std::int64_t cell(std::int64_t output) const { return output * stride + shift; }

  std::int64_t stride;
  std::int64_t shift;
  /// The outputs for which the tap is inside the input.
  std::int64_t first;
  std::int64_t end;
};

/// A position in a 3-D box, which steps through it in row-major order without dividing.
struct BoxCursor {
  BoxCursor(std::int64_t index, std::int64_t box_height, std::int64_t box_width)
      : height(box_height),
        width(box_width),
        d(index / width / height),
        h(index / width % height),
        w(index % width) {}

  void next_row() {
    w = 0;
    if (++h < height) return;
    h = 0;
    ++d;
  }
  void next() {
    if (++w == width) next_row();
  }

  std::int64_t height, width;
  std::int64_t d, h, w;
};

/// Calls `run(in_block, in_image, count)` for each stretch of a block that lies inside the image.
/// Along a stretch, the offset in the image moves by the last axis's stride.
template <class Run>
void for_each_stretch(const conv_plan::Plan& plan, Span rows, Span cells, const Run& run) {
  const auto& [depth, height, width] = plan.axes;
  const BoxCursor first_cell(cells.begin, height.out, width.out);
  std::int64_t channel = rows.begin / plan.taps();
  BoxCursor tap(rows.begin % plan.taps(), height.kernel, width.kernel);
  for (std::int64_t row = 0; row < rows.size; ++row, tap.next()) {
    if (tap.d == depth.kernel) {
      tap.d = 0;
      ++channel;
    }
    const TapReach d(depth, tap.d), h(height, tap.h), w(width, tap.w);
    BoxCursor out = first_cell;
    // `start` is the block's column for the first cell of the output row.
    for (std::int64_t start = -out.w; start < cells.size; start += width.out, out.next_row()) {
      const std::int64_t first = std::max(out.w, w.first);
      const std::int64_t end = std::min({width.out, cells.size - start, w.end});
      if (first >= end || !d.is_inside(out.d) || !h.is_inside(out.h)) continue;
      const std::int64_t line = (channel * depth.in + d.cell(out.d)) * height.in + h.cell(out.h);
      run(row * cells.size + start + first, line * width.in + w.cell(first), end - first);
    }
  }
}

/// A block of the patch matrix, in `buffer` unless the image already holds it.
template <class T>
Matrix<const T> gather_patches(const conv_plan::Plan& plan, const T* image, Span rows, Span cells,
                               T* buffer) {
  if (is_pointwise(plan)) {
    return Matrix<const T>{image, plan.in_channels, plan.input_cells()}.block(rows, cells);
  }
  std::memset(buffer, 0, static_cast<std::size_t>(rows.size * cells.size) * sizeof(T));
  const std::int64_t stride = plan.axes[2].stride;
  for_each_stretch(plan, rows, cells, [=](std::int64_t to, std::int64_t from, std::int64_t count) {
    if (stride == 1) {
      std::copy_n(image + from, count, buffer + to);
    } else {
      for (std::int64_t i = 0; i < count; ++i) buffer[to + i] = image[from + i * stride];
    }
  });
  return {buffer, rows.size, cells.size};
}

/// The adjoint of `gather_patches`: adds a dense block to the cells that it would be read from.
template <class T>
void scatter_patches(const conv_plan::Plan& plan, const T* block, Span rows, Span cells, T* image) {
  const std::int64_t stride = plan.axes[2].stride;
  for_each_stretch(plan, rows, cells, [=](std::int64_t from, std::int64_t to, std::int64_t count) {
    if (stride == 1) {
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) image[to + i] += block[from + i];
    } else {
      for (std::int64_t i = 0; i < count; ++i) image[to + i * stride] += block[from + i];
    }
  });
}

}  // namespace tarn::cpu
