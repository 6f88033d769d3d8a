// What several formulas share. See all-inl.h.

/// Integers as unsigned ones, so that sums and products wrap.
template <class V>
TARN_HOST_DEVICE auto wrapping(V x) {
  if constexpr (Real<V>) {
    return x;
  } else {
    return static_cast<std::make_unsigned_t<V>>(x);
  }
}

template <class V>
TARN_HOST_DEVICE auto is_negative([[maybe_unused]] V x) {
  if constexpr (std::is_unsigned_v<V>) {
    return false;
  } else {
    return x < V(0);
  }
}

template <class V, class Condition>
TARN_HOST_DEVICE V one_if(Condition condition) {
  return select(condition, V(1), V(0));
}

template <class V>
TARN_HOST_DEVICE V clip(V x, V least, V most) {
  return minimum(maximum(x, least), most);
}

/// Gives the limit, 0, where an infinite x meets a factor that has vanished.
template <Real V>
TARN_HOST_DEVICE V masked_mul(V x, V factor) {
  return select(factor == V(0), V(0), x * factor);
}

template <Real V>
TARN_HOST_DEVICE V sigmoid(V x) {
  const V small = exp(-abs(x));
  return select(x < V(0), small, V(1)) / (V(1) + small);
}

/// Beyond this, tanh(softplus(x)) is 1 in every type.
inline constexpr double mish_saturation = 20;

/// A number as a sum, with twice the precision. The argument of an exponential needs it, because
/// its absolute error becomes the relative error of the result.
template <class V>
struct Twofold {
  V high;
  V low;
};

template <Real V>
TARN_HOST_DEVICE Twofold<V> twofold_constant(double high, double low) {
  const double rounded = std::is_same_v<V, double> ? high : static_cast<float>(high);
  return {V(rounded), V(high - rounded + low)};
}

template <Real V>
TARN_HOST_DEVICE Twofold<V> times(Twofold<V> a, V b) {
  const V high = unfused_mul(a.high, b);
  return {high, fma(a.low, b, fma(a.high, b, -high))};
}

template <Real V>
TARN_HOST_DEVICE Twofold<V> plus(Twofold<V> a, Twofold<V> b) {
  const V high = a.high + b.high;
  const V from_b = high - a.high;
  return {high, ((a.high - (high - from_b)) + (b.high - from_b)) + (a.low + b.low)};
}

/// The tanh form of GELU is x * sigmoid(x * (linear + cubic * x * x)), where linear is
/// sqrt(8 / pi) and cubic is 0.044715 times that.
template <Real V>
struct GeluCubic {
  /// Beyond this, the sigmoid is 0 or 1 in every type.
  V saturation = V(30);
  Twofold<V> linear = twofold_constant<V>(0x1.9884533d43651p+0, -0x1.cbc0d30ebfd15p-54);
  Twofold<V> cubic = twofold_constant<V>(0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c70p-61);
};

/// The probability that a standard normal variable is below x.
template <std::floating_point V>
TARN_HOST_DEVICE V normal_cdf(V x) {
  const auto root_half = twofold_constant<V>(0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55);
  const Twofold<V> t = times(root_half, -clip(x, V(-40), V(40)));
  // In the tail, erfc falls at the relative rate 2t.
  return std::erfc(t.high) * (V(0.5) - maximum(t.high, V(0)) * t.low);
}
