#pragma once

#include <cstdint>

namespace tarn {

/// Of a cache line.
inline constexpr std::int64_t line_bytes = 64;
inline constexpr std::int64_t line_floats = line_bytes / sizeof(float);

/// As a number, an address may lie outside any array.
inline std::uintptr_t address_past(const float* data, std::int64_t ahead) {
  return reinterpret_cast<std::uintptr_t>(data) + ahead * sizeof(float);
}

/// Into the L2 cache.
inline void prefetch_to_read(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
  // Or g++ takes the call to have no effect, and drops it.
  asm volatile("");
}

/// A store to a line that is not in this core's cache holds up all later stores.
inline void prefetch_to_write(std::uintptr_t address) {
#ifdef __x86_64__
  // Without a compiler flag of its own, the built-in function fetches for reading.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);  // NOLINT(*-int-to-ptr)
  asm volatile("");
#endif
}

}  // namespace tarn
