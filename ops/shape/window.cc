#include "ops/shape/window.h"

#include <cstdlib>

namespace tarn::shapes {
namespace {

/// In bytes.
struct Spacing {
  explicit Spacing(const Window& window) : strides(layout::byte_strides(window.whole)) {
    for (int axis = 0; axis < strides.size(); ++axis) {
      offset += window.starts[axis] * strides[axis];
      strides[axis] *= window.steps[axis];
    }
  }

  std::int64_t offset = 0;
  Dims strides;
};

}  // namespace

Window::Window(const TensorType& tensor)
    : whole(tensor),
      starts(Dims::filled(tensor.shape.size(), 0)),
      sizes(tensor.shape),
      steps(Dims::filled(tensor.shape.size(), 1)) {}

Window& Window::narrow(int axis, std::int64_t start, std::int64_t size, std::int64_t step) {
  starts[axis] = size > 0 ? start : 0;
  sizes[axis] = size;
  // A step that is never taken may be too large to count in bytes.
  steps[axis] = size > 1 ? step : 1;
  return *this;
}

layout::Piece copy_window(const Window& from, const Window& to, const layout::Route& route) {
  const Spacing source(from);
  const Spacing target(to);
  layout::Piece piece = layout::strided_piece(to.sizes, source.strides, target.strides);
  piece.from_offset = source.offset;
  piece.to_offset = target.offset;
  piece.route = route;
  // Boxes walk forward through their destination.
  for (layout::Extent& axis : piece.axes) {
    if (axis.to_stride >= 0) continue;
    piece.from_offset += (axis.size - 1) * axis.from_stride;
    piece.to_offset += (axis.size - 1) * axis.to_stride;
    axis = {axis.size, -axis.from_stride, -axis.to_stride};
  }
  return piece;
}

layout::Pieces fill_around(const Window& window, const layout::Route& fill) {
  const Dims strides = layout::byte_strides(window.whole);
  layout::Pieces pieces;
  // It shrinks to the window, axis by axis, and what each step takes off is filled.
  Window rest(window.whole);
  const auto take_off = [&](int axis, std::int64_t start, std::int64_t size, std::int64_t step) {
    rest.narrow(axis, start, size, step);
    pieces.push_back(copy_window(rest, rest, fill));
  };
  for (int axis = 0; axis < strides.size(); ++axis) {
    const std::int64_t size = window.sizes[axis];
    const std::int64_t step = std::abs(window.steps[axis]);
    const std::int64_t span = (size - 1) * step;
    const std::int64_t first = window.starts[axis] - (window.steps[axis] < 0 ? span : 0);
    const std::int64_t end = first + span + 1;
    take_off(axis, 0, first, 1);
    take_off(axis, end, window.whole.shape[axis] - end, 1);
    if (step > 1) {
      take_off(axis, first + 1, size - 1, step);
      pieces.back().axes.push_back({step - 1, strides[axis], strides[axis]});
    }
    rest.narrow(axis, first, size, step);
  }
  return pieces;
}

}  // namespace tarn::shapes
