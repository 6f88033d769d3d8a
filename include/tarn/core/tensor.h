#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "tarn/core/device.h"
#include "tarn/core/dims.h"
#include "tarn/core/dtype.h"
#include "tarn/core/layout.h"

namespace tarn {

/// All that describes a tensor apart from its memory.
struct TensorType {
  Dims shape{};
  DType dtype = DType::float32;
  Layout layout{};

  std::int64_t size() const { return shape.product(); }
  std::size_t bytes() const;
  /// (N, C, spatial...) without tails if there is a layout, and the shape if there is none.
  Dims logical_shape() const { return layout.logical_shape(shape); }

  bool operator==(const TensorType& other) const;
};

/// For example "float32 (1, 8, 8, 3) NHWC".
std::string to_string(const TensorType& type);

/// A dense, row-major array on a device. Copies share storage; `clone()` copies it.
class Tensor {
 public:
  /// No tensor at all: `defined()` is false.
  Tensor() = default;

  /// A tensor whose elements are not set.
  static Tensor empty(const TensorType& type, Device device = {});
  static Tensor empty(const Dims& shape, DType dtype, Device device = {}) {
    return empty({shape, dtype}, device);
  }
  static Tensor zeros(const TensorType& type, Device device = {});
  static Tensor zeros(const Dims& shape, DType dtype, Device device = {}) {
    return zeros({shape, dtype}, device);
  }
  /// Copies `values`, which are in row-major order.
  template <Element T>
  static Tensor from(const Dims& shape, const std::vector<T>& values) {
    Tensor tensor = empty_for(shape, dtype_of<T>, values.size());
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }
  template <Element T>
  static Tensor from(const Dims& shape, std::initializer_list<T> values) {
    return from(shape, std::vector<T>(values));
  }
  template <Element T>
  static Tensor scalar(T value) {
    return from<T>({}, {value});
  }

  /// Wraps the caller's memory, which may be at any element-aligned address. It must outlive the
  /// tensor, unless `owner` keeps it alive.
  static Tensor view(void* data, const TensorType& type, Device device = {},
                     std::shared_ptr<const void> owner = {});
  template <Element T>
  static Tensor view(T* data, const Dims& shape, const Layout& layout = {}, Device device = {}) {
    return view(static_cast<void*>(data), {shape, dtype_of<T>, layout}, device);
  }

  bool defined() const { return storage_ != nullptr; }
  const TensorType& type() const { return storage().type; }
  const Dims& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  const Layout& layout() const { return type().layout; }
  Device device() const { return storage().device; }
  int rank() const { return shape().size(); }
  std::int64_t size() const { return storage().size; }
  std::size_t bytes() const { return storage().bytes; }

  void* raw_data() const { return storage().data; }
  /// The elements, on the tensor's device. Throws unless `T` is the element type.
  template <Element T>
  T* data() const {
    require_dtype(dtype_of<T>);
    return static_cast<T*>(raw_data());
  }
  /// A copy of the elements on the host. Throws unless `T` is the element type.
  template <Element T>
  std::vector<T> to_vector() const {
    const Tensor host = to(Device::cpu());
    return {host.data<T>(), host.data<T>() + size()};
  }
  /// The elements of any type, as doubles on the host.
  std::vector<double> to_doubles() const;

  Tensor clone() const;
  /// This tensor if nothing else refers to its memory, and otherwise a clone.
  Tensor unshared() &&;
  /// This tensor if it is on `device` already, and otherwise a copy there.
  Tensor to(Device device) const;
  /// Overwrites the elements with those of a tensor of the same shape and type, on any device.
  void copy_from(const Tensor& source) const;
  /// The same memory under another description of the same byte count.
  Tensor viewed_as(const TensorType& type) const;
  /// The same memory with its axes named. Nothing moves: `to_layout` converts.
  Tensor with_layout(const Layout& layout) const { return viewed_as({shape(), dtype(), layout}); }

 private:
  struct Storage {
    Storage(const TensorType& type, Device device);
    Storage(const Storage&) = delete;
    ~Storage();

    TensorType type;
    Device device;
    std::int64_t size;
    std::size_t bytes;
    void* data = nullptr;
    bool owns_data = false;
    std::shared_ptr<const void> owner;
  };

  static Tensor empty_for(const Dims& shape, DType dtype, std::size_t value_count);
  [[noreturn]] static void fail_undefined();
  const Storage& storage() const {
    if (!storage_) fail_undefined();
    return *storage_;
  }
  void require_dtype(DType wanted) const;

  std::shared_ptr<const Storage> storage_;
};

/// Prints the type and the first elements.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace tarn
