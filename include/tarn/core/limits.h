#pragma once

// What Tarn refuses as too large. docs/limits.md has these, and those of each file format.

#include <cstddef>
#include <cstdint>

namespace tarn {

inline constexpr int max_rank = 12;

/// In one tensor, with axes of size 0 left out of the count. It leaves room in 64 bits for sizes in
/// bytes, for alignment and for sums of offsets.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 56;

/// In one graph, with its inputs, constants and Variables.
inline constexpr std::size_t max_nodes = 1'000'000;

/// The most host memory that one tensor may take, and one plan in all. It starts as what the
/// process could ever have: the machine's memory and swap, its container's share, or its `ulimit`.
std::size_t memory_limit();
/// For the whole process, and for what is made or bound from now on.
void set_memory_limit(std::size_t bytes);

}  // namespace tarn
