// Picks microkernels, and has the plain ones for the types that networks spend no time in.

#include "ops/elementwise/cpu/rows.h"

#include <cstring>

#include "core/cast_value.h"
#include "ops/elementwise/cpu/vector_rows.h"
#include "ops/elementwise/scalar.h"

namespace tarn::elementwise::cpu {
namespace {

template <class V, auto Op, int... Operand>
void run_rows(const Rows& work) {
  const Coefficients<V> c = work.coefficients.as<V>();
  const std::int64_t columns = work.columns;
  const std::int64_t masks[] = {(work.inputs[Operand].repeats ? 0 : -1)...};
  const V* inputs[] = {static_cast<const V*>(work.inputs[Operand].data)...};
  V* output = static_cast<V*>(work.output);
  for (std::int64_t row = 1, plane_end = work.rows_in_plane; row <= work.rows; ++row) {
    for (std::int64_t i = 0; i < columns; ++i) {
      output[i] = scalar::evaluate<Op>(c, inputs[Operand][i & masks[Operand]]...);
    }
    output += columns;
    ((inputs[Operand] += work.inputs[Operand].row_stride), ...);
    if (row < plane_end) continue;
    plane_end += work.rows_in_plane;
    ((inputs[Operand] += work.inputs[Operand].plane_skip), ...);
  }
}

template <class T>
using BuiltIn = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

template <class From, class To>
void convert(const void* from, void* to, std::int64_t count) {
  if constexpr (std::is_same_v<From, To>) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * sizeof(To));
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      const BuiltIn<From> value = static_cast<const From*>(from)[i];
      static_cast<To*>(to)[i] = To(cast_value<BuiltIn<To>>(value));
    }
  }
}

}  // namespace

RowKernel row_kernel(Function function, DType compute) {
  return visit_compute_type(compute, [&]<class V>(std::type_identity<V>) {
    if constexpr (std::is_same_v<V, float>) {
      return vector_rows().float_kernel(function);
    } else {
      return pick_kernel(function, []<auto Op, int... Operand>(Is<Op>, Operands<Operand...>) {
        return &run_rows<V, Op, Operand...>;
      });
    }
  });
}

Conversion conversion(DType from, DType to) {
  if (const Conversion tuned = vector_rows().conversion(from, to)) return tuned;
  const bool widens = compute_type(to) == to;
  return visit_compute_type(widens ? to : from, [&]<class V>(std::type_identity<V>) {
    return visit_dtype(widens ? from : to, [&]<class T>(std::type_identity<T>) -> Conversion {
      return widens ? &convert<T, V> : &convert<V, T>;
    });
  });
}

}  // namespace tarn::elementwise::cpu
