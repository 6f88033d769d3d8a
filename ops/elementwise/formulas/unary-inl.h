// The functions of one element. See all-inl.h.

template <class V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::identity>, V x) {
  return x;
}

template <class V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::neg>, V x) {
  return V(-wrapping(x));
}

template <std::integral V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::abs>, V x) {
  return is_negative(x) ? V(-wrapping(x)) : x;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::abs>, V x) {
  return abs(x);
}

template <class V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::sign>, V x) {
  return select(x > V(0), V(1), select(is_negative(x), V(-1), x));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::floor>, V x) {
  return floor(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::ceil>, V x) {
  return ceil(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::round>, V x) {
  return rint(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::reciprocal>, V x) {
  return V(1) / x;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::sqrt>, V x) {
  return sqrt(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::exp>, V x) {
  return exp(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::log>, V x) {
  return log(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::sin>, V x) {
  return sin(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::cos>, V x) {
  return cos(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::erf>, V x) {
  return erf(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::is_nan>, V x) {
  return one_if<V>(isnan(x));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::logical_not>, V x) {
  return one_if<V>(x == V(0));
}

template <class V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::relu>, V x) {
  return select(is_negative(x), V(0), x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::leaky_relu>, V x, const Coefficients<V>& c) {
  return select(x < V(0), c.alpha * x, x);
}

/// Also SELU, whose gamma is `beta`.
template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::elu>, V x, const Coefficients<V>& c) {
  return c.beta * select(x < V(0), c.alpha * expm1(minimum(x, V(0))), x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::sigmoid>, V x) {
  return sigmoid(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::tanh>, V x) {
  return tanh(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::softplus>, V x) {
  return maximum(x, V(0)) + log1p(exp(-abs(x)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::mish>, V x) {
  // With e = exp(x), tanh(log(1 + e)) = e * (e + 2) / (e * (e + 2) + 2). Where e is subnormal the
  // result may not be, so it takes e as two factors.
  const V root = exp(select(x < V(0), V(0.5) * x, minimum(x, V(mish_saturation))));
  const V other = select(x < V(0), root, V(1));
  const V e = root * other;
  return masked_mul(x, other) * (root * (e + V(2)) / (e * (e + V(2)) + V(2)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::silu>, V x) {
  // As in mish, the exponential comes as two factors.
  const V root = exp(V(-0.5) * abs(x));
  const V part = select(x < V(0), root, V(1));
  return masked_mul(x, part) * (part / (V(1) + root * root));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::hard_sigmoid>, V x, const Coefficients<V>& c) {
  return clip(fma(c.alpha, x, c.beta), V(0), V(1));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::hard_swish>, V x) {
  return masked_mul(x, clip((x + V(3)) * V(1.0 / 6), V(0), V(1)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::gelu>, V x) {
  return weighted_normal_cdf(x, x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<UnaryOp::gelu_tanh>, V x) {
  const GeluCubic<V> g;
  const V t = clip(x, -g.saturation, g.saturation);
  const Twofold<V> z = times(plus(g.linear, times(times(g.cubic, t), t)), t);
  // As in mish, the exponential comes as two factors.
  const V root = exp(V(-0.5) * abs(z.high));
  const V part = select(x < V(0), root, V(1));
  const V inverse = V(1) / (V(1) + root * root);
  const V slope = select(x < V(0), inverse, V(1) - inverse);
  return select(x < -g.saturation, V(0),
                x * part * mul_add(z.low * slope, inverse, inverse) * part);
}
