#pragma once

#include <cstddef>

namespace tarn {

/// No gzip or PNG data inflates to more than this many times its size: two bits give 258 bytes.
inline constexpr std::size_t most_inflation = 1032;

}  // namespace tarn
