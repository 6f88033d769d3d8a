// The functions of two and of three elements. See all-inl.h.

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::add>, V a, V b) {
  return V(wrapping(a) + wrapping(b));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::sub>, V a, V b) {
  return V(wrapping(a) - wrapping(b));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::mul>, V a, V b) {
  return V(wrapping(a) * wrapping(b));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::div>, V a, V b) {
  return a / b;
}

template <std::integral V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::div>, V a, V b) {
  if (std::is_signed_v<V> && b == V(-1)) return V(-wrapping(a));
  return b == 0 ? 0 : a / b;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::fmod>, V a, V b) {
  return fmod(a, b);
}

template <std::integral V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::fmod>, V a, V b) {
  return b == 0 || (std::is_signed_v<V> && b == V(-1)) ? 0 : a % b;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::mod>, V a, V b) {
  const V rest = fmod(a, b);
  return select(rest == V(0), copysign(V(0), b),
                select((rest < V(0)) != (b < V(0)), rest + b, rest));
}

template <std::integral V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::mod>, V a, V b) {
  const V rest = formula(Is<BinaryOp::fmod>{}, a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::power>, V a, V b) {
  return pow(a, b);
}

/// `alpha` is 1 if the base is a uint64, whose largest value looks like -1 beside a signed
/// exponent.
template <std::integral V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::power>, V a, V b, const Coefficients<V>& c) {
  // A negative power truncates to 0, unless the base is 1 or -1.
  if (is_negative(b) && a != 1 && (a != V(-1) || c.alpha == 1)) return 0;
  auto result = wrapping(V(1));
  auto factor = wrapping(a);
  for (auto bits = wrapping(b); bits != 0; bits >>= 1, factor *= factor) {
    if (bits % 2 == 1) result *= factor;
  }
  return V(result);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::maximum>, V a, V b) {
  return maximum(a, b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::minimum>, V a, V b) {
  return minimum(a, b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::hypot>, V a, V b) {
  return hypot(a, b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::prelu>, V a, V b) {
  return select(is_negative(a), V(wrapping(a) * wrapping(b)), a);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::equal>, V a, V b) {
  return one_if<V>(a == b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::not_equal>, V a, V b) {
  return one_if<V>(a != b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::greater>, V a, V b) {
  return one_if<V>(a > b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::greater_equal>, V a, V b) {
  return one_if<V>(a >= b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::less>, V a, V b) {
  return one_if<V>(a < b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::less_equal>, V a, V b) {
  return one_if<V>(a <= b);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::logical_and>, V a, V b) {
  return one_if<V>(a != V(0) && b != V(0));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::logical_or>, V a, V b) {
  return one_if<V>(a != V(0) || b != V(0));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::logical_xor>, V a, V b) {
  return one_if<V>((a == V(0)) != (b == V(0)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::masked_mul>, V a, V b) {
  return masked_mul(a, b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::div_by_b>, V a, V b) {
  return -(a / b) / b;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::mod_by_b>, V a, V b) {
  return rint((formula(Is<BinaryOp::mod>{}, a, b) - a) / b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::fmod_by_b>, V a, V b) {
  return rint((fmod(a, b) - a) / b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::power_by_a>, V a, V b) {
  return masked_mul(pow(a, b - V(1)), b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::power_by_b>, V a, V b) {
  return select(a == V(0) && b >= V(0), V(0), pow(a, b) * log(a));
}

/// Beside a NaN, both operands get the gradient.
template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::maximum_by_a>, V a, V b) {
  return select(a == b, V(0.5), one_if<V>(a > b || isnan(a) || isnan(b)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::hypot_by_a>, V a, V b) {
  return select(a == V(0), V(0), a / hypot(a, b));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::prelu_by_a>, V a, V b) {
  return select(a > V(0), V(1), b);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BinaryOp::prelu_by_b>, V a, V /*b*/) {
  return minimum(a, V(0));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<TernaryOp::where>, V condition, V a, V b) {
  return select(condition == V(0), b, a);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<TernaryOp::clip>, V x, V least, V most) {
  return clip(x, least, most);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<TernaryOp::clip_backward>, V dy, V x, V y) {
  return select(x == y, dy, V(0));
}
