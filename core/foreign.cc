#include "tarn/core/foreign.h"

#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/parallel.h"
#include "tarn/core/axis_order.h"

namespace tarn {
namespace {

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = shape.slice(axis + 1, shape.size()).product();
  }
  return strides;
}

/// Whether the array is dense with its axes in this order. An axis of size 1 may have any stride.
bool lies_in(const AxisOrder& order, const StridedArray& array) {
  const Dims dense = row_major_strides(order.arrange(array.shape));
  for (int position = 0; position < order.rank(); ++position) {
    const int axis = order[position];
    if (array.shape[axis] != 1 && array.strides[axis] != dense[position]) return false;
  }
  return true;
}

/// The bytes that an array's elements lie among, from its `data`.
struct Reach {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

Reach reach_of(const StridedArray& array) {
  const auto width = static_cast<std::int64_t>(size_of(array.dtype));
  Reach reach{.count = width};
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    std::int64_t bytes = 0;
    if (__builtin_mul_overflow(array.strides[axis], (array.shape[axis] - 1) * width, &bytes) ||
        bytes > max_elements || bytes < -max_elements) {
      fail("strides {} of shape {} are too large to address", array.strides, array.shape);
    }
    reach.first += std::min<std::int64_t>(bytes, 0);
    reach.count += std::abs(bytes);
  }
  return reach;
}

template <std::int64_t Width>
void copy_row(std::byte* to, const std::byte* from, std::int64_t length, std::int64_t stride) {
  if (stride == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(length * Width));
    return;
  }
  for (std::int64_t i = 0; i < length; ++i) {
    std::memcpy(to + i * Width, from + i * stride * Width, Width);
  }
}

Tensor gather_on_host(const StridedArray& array) {
  Tensor dense = Tensor::empty(array.shape, array.dtype);
  const auto width = static_cast<std::int64_t>(size_of(array.dtype));
  const auto copy =
      visit_dtype(array.dtype, []<class T>(std::type_identity<T>) { return &copy_row<sizeof(T)>; });
  const std::int64_t length = array.shape.empty() ? 1 : array.shape.back();
  const std::int64_t stride = array.shape.empty() ? 1 : array.strides.back();
  const int threads = threads_for(dense.size() * width, resolve_threads(0));
  parallel_for(dense.size() / length, threads, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t row = begin; row < end; ++row) {
      std::int64_t offset = 0;
      std::int64_t rest = row;
      for (int axis = array.shape.size() - 2; axis >= 0; --axis) {
        offset += rest % array.shape[axis] * array.strides[axis];
        rest /= array.shape[axis];
      }
      copy(static_cast<std::byte*>(dense.raw_data()) + row * length * width,
           static_cast<const std::byte*>(array.data) + offset * width, length, stride);
    }
  });
  return dense;
}

/// A GPU's elements are put in order on the host.
Tensor gather(StridedArray array) {
  const Reach reach = reach_of(array);
  const Tensor bytes = Tensor::view(static_cast<std::byte*>(array.data) + reach.first,
                                    {{reach.count}, DType::uint8}, array.device)
                           .to(Device::cpu());
  array.data = bytes.data<std::uint8_t>() - reach.first;
  return gather_on_host(array).to(array.device);
}

}  // namespace

Tensor detail::view_of_elements(const void* data, std::size_t count, const TensorType& type) {
  if (std::cmp_not_equal(type.size(), count)) {
    fail("a view of {} needs {} elements, but got {}", type, type.size(), count);
  }
  return Tensor::view(const_cast<void*>(data), type);
}

void detail::require_on_host(const Tensor& tensor) {
  if (!tensor.device().is_cpu()) {
    fail("the tensor is on {}: to(Device::cpu()) brings it to the host", tensor.device());
  }
}

Tensor from_strided(const StridedArray& given, std::shared_ptr<const void> owner,
                    ChannelsLast channels_last) {
  const TensorType type{given.shape, given.dtype};
  StridedArray array = given;
  if (array.strides.empty()) array.strides = row_major_strides(array.shape);
  const int rank = array.shape.size();
  if (array.strides.size() != rank) {
    fail("strides {} do not fit shape {}", array.strides, array.shape);
  }
  if (type.bytes() == 0) return Tensor::empty(type, array.device);
  if (array.data == nullptr) fail("an array of {} has a null pointer", type);
  if (reinterpret_cast<std::uintptr_t>(array.data) % size_of(array.dtype) != 0) {
    return gather(array);
  }

  if (lies_in(AxisOrder::plain(rank), array)) {
    return Tensor::view(array.data, type, array.device, std::move(owner));
  }
  const AxisOrder last = AxisOrder::channels_last(rank);
  if (channels_last == ChannelsLast::share && !last.layout().empty() && lies_in(last, array)) {
    return Tensor::view(array.data, {last.arrange(array.shape), array.dtype, last.layout()},
                        array.device, std::move(owner));
  }
  return gather(array);
}

StridedArray to_strided(const Tensor& tensor) {
  const Dims strides = row_major_strides(tensor.shape());
  StridedArray array{tensor.raw_data(), tensor.shape(), strides, tensor.dtype(), tensor.device()};
  const Layout& layout = tensor.layout();
  if (layout.empty() || layout.is_blocked()) return array;
  const Layout logical = Layout::channels_first(layout.spatial_rank());
  array.shape = tensor.type().logical_shape();
  for (int axis = 0; axis < logical.rank(); ++axis) {
    array.strides[axis] = strides[layout.axis_of(logical[axis].letter)];
  }
  return array;
}

}  // namespace tarn
