#pragma once

// Tensors to and from other frameworks, through DLPack. It uses the program's own dlpack.h.

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "tarn/core/backend.h"
#include "tarn/core/error.h"
#include "tarn/core/foreign.h"

namespace tarn {

namespace detail {

inline DLDataType dlpack_type(DType dtype) {
  constexpr std::uint8_t dl_bool = 6;  // kDLBool, which came with DLPack 0.8
  const auto with_code = [&](std::uint8_t code) {
    return DLDataType{code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
  };
  if (dtype == DType::boolean) return with_code(dl_bool);
  if (dtype == DType::bfloat16) return with_code(kDLBfloat);
  if (is_floating(dtype)) return with_code(kDLFloat);
  return with_code(dtype >= DType::uint8 ? kDLUInt : kDLInt);
}

inline DType dtype_from(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    const DLDataType own = dlpack_type(dtype);
    if (own.code == type.code && own.bits == type.bits && own.lanes == type.lanes) return dtype;
  }
  throw Error("Tarn has no element type for DLPack's code " + std::to_string(type.code) + " with " +
              std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) + " lane(s)");
}

inline Device device_from(DLDevice device) {
  const DLDeviceType type = device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return Device::cpu();
  if (type == kDLCUDA || type == kDLCUDAManaged) return Device::cuda(device.device_id);
  throw Error("Tarn cannot use memory of DLPack's device type " + std::to_string(type));
}

/// Keeps `owner` until the work that is queued on its memory has finished.
inline std::shared_ptr<const void> kept_while_busy(std::shared_ptr<const void> owner,
                                                   Device device) {
  if (device.is_cpu() || !owner) return owner;
  return {&Backend::of(device), [owner = std::move(owner)](Backend* backend) {
            try {
              backend->synchronize(nullptr);
            } catch (const Error&) {
              // A device that has failed runs nothing more.
            }
          }};
}

}  // namespace detail

/// A tensor from memory that `owner`, or else the caller, keeps alive. It is shared or copied as by
/// `from_strided`. On a GPU, the data must be ready for the default stream.
inline Tensor from_dlpack(const DLTensor& source, std::shared_ptr<const void> owner = {},
                          ChannelsLast channels_last = ChannelsLast::share) {
  if (source.ndim < 0 || source.ndim > max_rank) {
    throw Error("a tensor has 0 to " + std::to_string(max_rank) + " axes, but DLPack's has " +
                std::to_string(source.ndim));
  }
  if (source.ndim > 0 && source.shape == nullptr) throw Error("DLPack's tensor has no shape");
  const auto list = [&](const std::int64_t* values) {
    return values ? Dims(std::span(values, static_cast<std::size_t>(source.ndim))) : Dims();
  };
  const StridedArray array{
      .data = source.data ? static_cast<std::byte*>(source.data) + source.byte_offset : nullptr,
      .shape = list(source.shape),
      .strides = list(source.strides),
      .dtype = detail::dtype_from(source.dtype),
      .device = detail::device_from(source.device)};
  return from_strided(array, detail::kept_while_busy(std::move(owner), array.device),
                      channels_last);
}

/// Takes over `managed`. Its deleter is called once, when no tensor needs it, or if this throws.
inline Tensor from_dlpack(DLManagedTensor* managed,
                          ChannelsLast channels_last = ChannelsLast::share) {
  if (managed == nullptr) throw Error("from_dlpack got a null pointer");
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  return from_dlpack(managed->dl_tensor, owner, channels_last);
}

/// Shares the tensor's memory, as `to_strided` describes it, until the receiver calls the deleter.
/// On a GPU it first waits for the default stream, so the data is ready for any other.
[[nodiscard]] inline DLManagedTensor* to_dlpack(const Tensor& tensor) {
  struct Loan {
    Tensor tensor;
    StridedArray array;
    DLManagedTensor managed{};
  };
  const Device device = tensor.device();
  Backend::of(device).synchronize(nullptr);
  auto* const loan = new Loan{tensor, to_strided(tensor)};
  loan->managed = {
      .dl_tensor = {.data = loan->array.data,
                    .device = {device.is_cpu() ? kDLCPU : kDLCUDA, device.index},
                    .ndim = tensor.rank(),
                    .dtype = detail::dlpack_type(tensor.dtype()),
                    .shape = loan->array.shape.begin(),
                    .strides = loan->array.strides.begin(),
                    .byte_offset = 0},
      .manager_ctx = loan,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Loan*>(self->manager_ctx); }};
  return &loan->managed;
}

}  // namespace tarn
