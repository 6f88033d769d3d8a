// Local response norm, composed from other operators.

#include "core/fail.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// A window along the last of `rank` axes.
PoolOptions mean_along_last_axis(int rank, std::int64_t size) {
  PoolOptions window{.type = PoolType::avg,
                     .kernel = Dims::filled(rank - 2, 1),
                     .pad_begin = Dims::filled(rank - 2, 0),
                     .pad_end = Dims::filled(rank - 2, 0)};
  window.kernel.back() = size;
  window.pad_begin.back() = (size - 1) / 2;
  window.pad_end.back() = size / 2;
  return window;
}

/// The usual exponents are roots, which cost far less than a power.
template <Operand V>
V raised(const V& base, double exponent) {
  if (exponent == 0.5) return sqrt(base);
  if (exponent == 0.75) return sqrt(base * sqrt(base));
  return power(base, exponent);
}

}  // namespace

template <Operand V>
V local_response_norm(const V& x, const LocalResponseOptions& options) {
  const Shape shape = Symbol(x).shape();
  if (!is_floating(x.dtype()) || shape.rank() < 3 || shape.rank() > 5 || options.size < 1) {
    fail(
        "local response norm takes 3 to 5 axes of floating-point numbers and a size from 1, but "
        "got {} {} and {}",
        x.dtype(), shape, options.size);
  }
  const Layout& layout = shape.layout();
  if (!layout.empty() && layout != Layout::channels_first(shape.rank() - 2)) {
    fail("local response norm takes channels first, but got {}; convert it with to_layout", layout);
  }
  // Squares overflow float16. In a network that runs channels-last, the transposes move nothing.
  const AxisOrder order = AxisOrder::channels_last(shape.rank());
  const V moved = transpose(x, order.axes());
  const V wide = is_half(x.dtype()) ? cast(moved, DType::float32) : moved;
  const V squares = pool(wide * wide, mean_along_last_axis(shape.rank(), options.size));
  const V y = wide / raised(squares * options.alpha + options.bias, options.beta);
  return transpose(cast_like(y, x), order.inverse().axes());
}

template Tensor local_response_norm(const Tensor&, const LocalResponseOptions&);
template Symbol local_response_norm(const Symbol&, const LocalResponseOptions&);

}  // namespace tarn
