#pragma once

#include <stdexcept>

namespace tarn {

/// What Tarn throws for bad input. The message names the cause and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tarn
