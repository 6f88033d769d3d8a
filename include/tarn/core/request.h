#pragma once

#include <cstdint>

namespace tarn {

/// What a kernel does with one of its outputs.
enum class Request : std::uint8_t {
  write,  ///< overwrite every element
  add,    ///< add to what is there
  null,   ///< nobody reads it: do no work, and do not touch the pointer
};

}  // namespace tarn
