#pragma once

#include <cstdint>

#include "tarn/core/dims.h"
#include "tarn/core/layout.h"

namespace tarn {

/// The order in which a value's axes lie in memory: position `i` holds axis `order[i]`. So the
/// memory is NumPy's `transpose(value, order)`, made dense.
class AxisOrder {
 public:
  AxisOrder() = default;
  /// Throws unless it has each number from 0 up once.
  explicit AxisOrder(const Dims& axes);
  static AxisOrder plain(int rank);
  /// Axis 1 goes last, as from NCHW to NHWC.
  static AxisOrder channels_last(int rank);

  int rank() const { return axes_.size(); }
  const Dims& axes() const { return axes_; }
  int operator[](int position) const { return static_cast<int>(axes_[position]); }
  /// Where an axis lies. A negative one counts from the end.
  int position_of(std::int64_t axis) const;
  bool is_plain() const;
  /// A list with one entry for each axis, such as a shape, put into this order.
  Dims arrange(const Dims& per_axis) const;
  AxisOrder inverse() const;
  /// Whether an array of this shape has the same bytes in both orders, as only axes of size 1 move.
  bool lies_as(const AxisOrder& other, const Dims& shape) const;
  /// Its name for a value of axes (N, C, spatial...), or an empty Layout if there is none.
  Layout layout() const;

  bool operator==(const AxisOrder&) const = default;

 private:
  Dims axes_;
};

}  // namespace tarn
