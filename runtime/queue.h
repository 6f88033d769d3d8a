#pragma once

#include <optional>

#include "tarn/core/backend.h"

namespace tarn {

/// The device and stream that an executor works on. The stream is its own or the caller's.
class Queue {
 public:
  Queue(Device where, std::optional<Stream> callers_stream)
      : device(where),
        backend(Backend::of(where)),
        owns_stream(!callers_stream),
        stream(callers_stream ? *callers_stream : backend.create_stream()) {}
  Queue(const Queue&) = delete;
  ~Queue() {
    if (owns_stream) backend.destroy_stream(stream);
  }

  /// Waits for this stream and the default one, on which tensors are allocated and released. A
  /// caller's stream need not be ordered with that, so this goes around every change of memory.
  void settle() const {
    backend.synchronize(stream);
    backend.synchronize(nullptr);
  }

  const Device device;
  Backend& backend;
  const bool owns_stream;
  const Stream stream;
};

}  // namespace tarn
