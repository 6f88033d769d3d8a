#pragma once

#include "core/fail.h"
#include "tarn/graph/inference.h"

namespace tarn {

/// Throws unless an input could have the wanted type. Layouts count only if both name one.
inline void require_like(const char* name, const ValueType& given, const ValueType& wanted) {
  const Layout& layout = given.shape.layout();
  const bool names_another =
      !layout.empty() && !wanted.shape.layout().empty() && layout != wanted.shape.layout();
  if (names_another || given.dtype != wanted.dtype || !given.shape.may_equal(wanted.shape)) {
    fail("{} must be {}, but is {}", name, wanted, given);
  }
}

}  // namespace tarn
