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

/// The coefficients start with the constant one.
template <Real V, class... Higher>
TARN_HOST_DEVICE V polynomial([[maybe_unused]] V x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return V(lowest);
  } else {
    return mul_add(polynomial(x, higher...), x, V(lowest));
  }
}

inline constexpr double inverse_root_two_pi = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// factor * exp(-x * x / 2), for a finite x.
template <Real V>
TARN_HOST_DEVICE V times_gaussian(V factor, V x) {
  const V exponent = unfused_mul(V(-0.5) * x, x);
  return exp(exponent) * mul_add(factor, fma(V(-0.5) * x, x, -exponent), factor);
}

/// `weight` times the probability that a standard normal variable is below x. The weight comes in
/// before the factor that may be subnormal.
template <Real V>
TARN_HOST_DEVICE V weighted_normal_cdf(V weight, V x) {
  const V a = minimum(abs(x), V(15));
  const V inverse = V(1) / (a + V(4));
  // A Chebyshev fit, good for float32, to (a + 4) * exp(a * a / 2) * cdf(-a).
  const V fit = polynomial((a - V(4)) * inverse, 0.7552851386, -0.6078965941, 0.3871366831,
                           -0.1865233068, 0.06040618551, -0.007525402418, -0.003520972824,
                           0.001566881688, 0.0001889965194, -0.0001255583856);
  const V tail = select(a == V(15), V(0), times_gaussian(weight * inverse * fit, a));
  return select(x < V(0), tail, weight - tail);
}

template <std::same_as<double> V>
  requires Real<V>
TARN_HOST_DEVICE V weighted_normal_cdf(V weight, V x) {
  if (x < -40) return 0;
  if (x < -37) {
    // erfc would be subnormal, and the asymptotic series has converged.
    const V series = polynomial(1 / (x * x), 1, -1, 3, -15, 105, -945, 10395);
    return times_gaussian(weight / -x * inverse_root_two_pi * series, x);
  }
  const Twofold<V> t = times({0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55}, -minimum(x, 40.0));
  // In the tail, erfc(t) falls at the relative rate 2t.
  return weight * (std::erfc(t.high) * (0.5 - maximum(t.high, 0.0) * t.low));
}
