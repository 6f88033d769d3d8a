#pragma once

// Tensors on memory that is not Tarn's. <tarn/eigen.h> and <tarn/dlpack.h> build on this.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>

#include "tarn/core/tensor.h"

namespace tarn {

namespace detail {

Tensor view_of_elements(const void* data, std::size_t count, const TensorType& type);
void require_on_host(const Tensor& tensor);

}  // namespace detail

/// Elements side by side that outlive the expression: a span, or a vector or array with a name.
template <class Range>
concept Viewable = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
                   Element<std::ranges::range_value_t<Range>>;

/// A tensor on the caller's elements, which must outlive it. If they are const, it may only be
/// read.
template <Viewable Range>
Tensor view_of(Range&& elements, const Dims& shape, const Layout& layout = {}) {
  return detail::view_of_elements(std::ranges::data(elements), std::ranges::size(elements),
                                  {shape, dtype_of<std::ranges::range_value_t<Range>>, layout});
}

/// The same, with one axis.
template <Viewable Range>
Tensor view_of(Range&& elements) {
  return view_of(elements, {std::ranges::ssize(elements)});
}

/// The elements of a host tensor, for as long as it or a copy of it lives.
template <Element T>
std::span<T> as_span(const Tensor& tensor) {
  detail::require_on_host(tensor);
  return {tensor.data<T>(), static_cast<std::size_t>(tensor.size())};
}

/// An array as other libraries describe one.
struct StridedArray {
  void* data = nullptr;  ///< the element whose indices are all 0
  Dims shape{};
  Dims strides{};  ///< in elements, and of any sign; empty for row-major
  DType dtype = DType::float32;
  Device device{};
};

/// What becomes of an array (N, C, spatial...) whose strides put the channels last.
enum class ChannelsLast : std::uint8_t {
  share,  ///< a tensor (N, spatial..., C) on the same memory, which records that layout
  copy,   ///< a copy with the array's own shape
};

/// A tensor on the array's memory, which `owner` may keep alive, if that is dense and aligned.
/// With any other strides it is a row-major copy.
Tensor from_strided(const StridedArray& array, std::shared_ptr<const void> owner = {},
                    ChannelsLast channels_last = ChannelsLast::share);

/// The tensor's memory. One with a layout has the axes (N, C, spatial...), unless that is blocked.
StridedArray to_strided(const Tensor& tensor);

}  // namespace tarn
