#pragma once

// Pooling by its definition, one plane and one tap at a time. It shares no code with the kernels or
// with their geometry.

#include <cstdint>
#include <vector>

#include "tarn/core/request.h"
#include "tarn/ops/pool_options.h"
#include "tests/pooling/placement.h"

namespace tarn::test {

/// A true value, and how far a right kernel's accumulator may be from it. The error is infinite
/// where the definition leaves the value open.
struct Estimate {
  double value = 0;
  double error = 0;
};

/// What an element may be once it is stored, both ends included.
struct Bounds {
  double least = 0;
  double most = 0;
  bool may_be_nan = false;

  bool contain(double value) const {
    return (least <= value && value <= most) || (may_be_nan && value != value);
  }
};

/// `value` as an element of the type: to nearest with ties to even, and saturated for an integer.
double rounded(double value, DType dtype);
double lowest_value(DType dtype);

/// An estimate after the request has met what was there, and after the one final rounding.
Bounds stored(const Estimate& estimate, double before, Request request, DType dtype);

/// The spatial sizes of the output. A problem is an error if one is below 1.
Dims expected_output_size(const PoolOptions& options, const Dims& input_size);

class PoolingOracle {
 public:
  PoolingOracle(const PoolOptions& options, const Dims& input_size, DType dtype);

  /// How many taps of all windows together are in the input.
  std::int64_t tap_count() const;

  std::vector<Estimate> forward(const Plane& x) const;
  /// Each window's first maximum, numbered within the plane; -1 for an empty window.
  std::vector<Estimate> indices(const Plane& x) const;
  std::vector<Estimate> backward(const Plane& dy, const Plane& x, const Plane& y) const;

 private:
  /// One window along one axis.
  struct Span {
    std::vector<std::int64_t> cells;
    std::int64_t padding_taps = 0;
  };
  struct Window {
    std::size_t output = 0;
    /// In row-major order.
    std::vector<std::int64_t> cells;
    double divisor = 1;
  };

  std::vector<Span> spans_along(int axis, std::int64_t in, std::int64_t out) const;
  template <class Visit>
  void for_each_window(const Visit& visit) const;
  Plane powers(const Plane& values, double exponent) const;
  Estimate root_of(const Estimate& sum) const;

  PoolOptions options_;
  DType dtype_;
  /// Always three axes: missing ones come first, with one cell.
  std::vector<std::int64_t> sizes_;
  std::vector<std::vector<Span>> spans_;
};

}  // namespace tarn::test
