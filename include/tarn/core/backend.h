#pragma once

#include <cstddef>
#include <functional>

#include "tarn/core/device.h"

namespace tarn {

/// Memory and queues of one device. Every member may be called from any thread.
class Backend {
 public:
  /// Every allocation starts at a multiple of this.
  static constexpr std::size_t alignment = 64;

  /// The back end of `device`. The first call for a GPU loads its library, and throws if the
  /// library, the driver or the device is missing.
  static Backend& of(Device device);

  virtual ~Backend() = default;

  virtual void* allocate(std::size_t bytes) = 0;
  /// Gives the memory back once the work queued so far has finished with it.
  virtual void release(void* data, std::size_t bytes) noexcept = 0;

  /// Queues a copy. Either side may be host memory, which must stay valid until `synchronize`.
  virtual void copy(void* to, const void* from, std::size_t bytes, Stream stream) = 0;
  virtual void zero(void* data, std::size_t bytes, Stream stream) = 0;

  /// Makes this the device that the calling thread's kernels are launched on.
  virtual void activate() = 0;
  virtual Stream create_stream() = 0;
  virtual void destroy_stream(Stream stream) noexcept = 0;
  /// Makes later work on the default stream wait for what `stream` holds now. The host goes on.
  virtual void publish(Stream stream) = 0;
  virtual void synchronize(Stream stream) = 0;

  /// Records what `work` queues on the stream that it is given, without running it, and returns a
  /// function that queues it all at once on `stream`. That function may call `work` again. It is
  /// empty if the device gains nothing from a recording.
  virtual std::function<void()> record(Stream stream, const std::function<void(Stream)>& work) = 0;
};

}  // namespace tarn
