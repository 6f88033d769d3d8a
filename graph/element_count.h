#pragma once

#include "tarn/core/shape.h"

namespace tarn {

/// Throws if the sizes that are known pass `max_elements` already. Every value of a graph is
/// checked, so operators can multiply the sizes of their inputs.
inline void check_element_count(const Shape& shape) {
  Dims known;
  for (const Dim& dim : shape.dims()) {
    if (dim.is_known()) known.push_back(dim.size());
  }
  known.product();
}

}  // namespace tarn
