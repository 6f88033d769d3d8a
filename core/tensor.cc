#include "tarn/core/tensor.h"

#include <utility>

#include "core/buffer_checks.h"
#include "core/fail.h"
#include "tarn/core/backend.h"

namespace tarn {

std::size_t TensorType::bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype); }

bool TensorType::operator==(const TensorType& other) const {
  if (dtype != other.dtype || shape != other.shape) return false;
  if (layout.empty() && other.layout.empty()) return true;
  return layout == other.layout &&
         (!layout.is_blocked() || logical_shape() == other.logical_shape());
}

std::string to_string(const TensorType& type) {
  std::string text = fmt::format("{} {}", type.dtype, type.shape);
  if (!type.layout.empty()) text += fmt::format(" {}", type.layout);
  for (const char letter : {'N', 'C'}) {
    if (const auto size = type.layout.logical_size(letter)) {
      text += fmt::format(" {}={}", letter, *size);
    }
  }
  return text;
}

Tensor::Storage::Storage(const TensorType& tensor_type, Device tensor_device)
    : type(tensor_type), device(tensor_device), size(type.size()), bytes(type.bytes()) {
  // This also checks that the shape fits the layout.
  if (!type.layout.empty()) type.layout = type.layout.sized_for(type.logical_shape());
}

Tensor::Storage::~Storage() {
  if (owns_data) Backend::of(device).release(data, bytes);
}

Tensor Tensor::empty(const TensorType& type, Device device) {
  auto storage = std::make_shared<Storage>(type, device);
  storage->data = Backend::of(device).allocate(storage->bytes);
  storage->owns_data = true;
  Tensor tensor;
  tensor.storage_ = std::move(storage);
  return tensor;
}

Tensor Tensor::zeros(const TensorType& type, Device device) {
  Tensor tensor = empty(type, device);
  Backend::of(device).zero(tensor.raw_data(), tensor.bytes(), nullptr);
  return tensor;
}

Tensor Tensor::empty_for(const Dims& shape, DType dtype, std::size_t value_count) {
  if (static_cast<std::size_t>(shape.product()) != value_count) {
    fail("shape {} needs {} values, but got {}", shape, shape.product(), value_count);
  }
  return empty(shape, dtype);
}

Tensor Tensor::view(void* data, const TensorType& type, Device device,
                    std::shared_ptr<const void> owner) {
  auto storage = std::make_shared<Storage>(type, device);
  if (data == nullptr && storage->size > 0) fail("a view of {} got a null pointer", type);
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(type.dtype) != 0) {
    fail("a view of {} got an address that is not a multiple of {}", type, size_of(type.dtype));
  }
  storage->data = data;
  storage->owner = std::move(owner);
  Tensor tensor;
  tensor.storage_ = std::move(storage);
  return tensor;
}

std::vector<double> Tensor::to_doubles() const {
  const Tensor host = to(Device::cpu());
  return visit_dtype(dtype(), [&]<class T>(std::type_identity<T>) {
    return std::vector<double>(host.data<T>(), host.data<T>() + size());
  });
}

Tensor Tensor::clone() const {
  Tensor copy = empty(type(), device());
  copy.copy_from(*this);
  return copy;
}

Tensor Tensor::unshared() && {
  return storage().owns_data && storage_.use_count() == 1 ? std::move(*this) : clone();
}

Tensor Tensor::to(Device target) const {
  if (target == device()) return *this;
  Tensor copy = empty(type(), target);
  copy.copy_from(*this);
  return copy;
}

void Tensor::copy_from(const Tensor& source) const {
  if (!can_hold(type(), source.type())) {
    fail("cannot copy {} into {}", source.type(), type());
  }
  Backend& backend = Backend::of(device().is_cpu() ? source.device() : device());
  backend.copy(raw_data(), source.raw_data(), bytes(), nullptr);
  if (source.device() != device()) backend.synchronize(nullptr);
}

Tensor Tensor::viewed_as(const TensorType& other) const {
  if (other.bytes() != bytes()) fail("cannot view {} as {}: the sizes differ", type(), other);
  // Holding the first owner directly keeps a long run of views from becoming a chain.
  return view(raw_data(), other, device(), storage_->owner ? storage_->owner : storage_);
}

void Tensor::fail_undefined() { fail("the tensor is undefined"); }

void Tensor::require_dtype(DType wanted) const {
  if (wanted != dtype()) fail("the tensor holds {}, not {}", dtype(), wanted);
}

}  // namespace tarn
