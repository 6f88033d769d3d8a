#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tarn {

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// Where a tensor lives and where a kernel runs.
struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {DeviceKind::cuda, index}; }
  /// Reads "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);

  constexpr bool is_cpu() const { return kind == DeviceKind::cpu; }
  bool operator==(const Device&) const = default;
};

std::string to_string(Device device);

/// A device's queue of work: a cudaStream_t on CUDA. Null is the default queue.
using Stream = void*;

}  // namespace tarn
