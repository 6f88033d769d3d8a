// Every element-wise function, written once for numbers and for vectors.
//
// This file is included inside a namespace that already has the vocabulary (select, exp, maximum
// and so on) for its type V: by scalar.h for the GPU and the untuned types, and by cpu/floats-inl.h
// once for each instruction set. `select` computes both of its sides.

#include "ops/elementwise/formulas/parts-inl.h"
// The others are made of those parts.
#include "ops/elementwise/formulas/backward-inl.h"
#include "ops/elementwise/formulas/binary-inl.h"
#include "ops/elementwise/formulas/unary-inl.h"

template <class... Arguments>
concept HasFormula = requires(Arguments... arguments) { formula(arguments...); };

template <auto Op, class V, class... Operands>
TARN_HOST_DEVICE V evaluate(const Coefficients<V>& coefficients, Operands... operands) {
  if constexpr (HasFormula<Is<Op>, Operands..., Coefficients<V>>) {
    return formula(Is<Op>{}, operands..., coefficients);
  } else if constexpr (Real<V> || HasFormula<Is<Op>, Operands...>) {
    return formula(Is<Op>{}, operands...);
  } else {
    // Inference lets no integers reach this function.
    return V(0);
  }
}
