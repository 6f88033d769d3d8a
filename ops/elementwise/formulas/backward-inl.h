// The gradients of the functions of one element, from `dy` and the input `x` or the output `y`.
// See all-inl.h.

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::abs>, V dy, V x) {
  return select(x == V(0), V(0), dy * copysign(V(1), x));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::reciprocal>, V dy, V y) {
  return -dy * y * y;
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::sqrt>, V dy, V y) {
  return dy / (y + y);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::sin>, V dy, V x) {
  return dy * cos(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::cos>, V dy, V x) {
  return -dy * sin(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::erf>, V dy, V x) {
  return dy * V(2 * std::numbers::inv_sqrtpi) * exp(-x * x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::relu>, V dy, V y) {
  return select(y <= V(0), V(0), dy);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::leaky_relu>, V dy, V x, const Coefficients<V>& c) {
  return select(x > V(0), dy, c.alpha * dy);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::elu>, V dy, V x, const Coefficients<V>& c) {
  return dy * c.beta * select(x > V(0), V(1), c.alpha * exp(x));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::sigmoid>, V dy, V y) {
  return dy * y * (V(1) - y);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::tanh>, V dy, V y) {
  return dy * (V(1) - y) * (V(1) + y);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::softplus>, V dy, V x) {
  return dy * sigmoid(x);
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::mish>, V dy, V x) {
  const V t = minimum(x, V(mish_saturation));
  const V e = exp(t);
  const V inverse = V(1) / (e * (e + V(2)) + V(2));
  return dy * inverse * (e * (e + V(2)) + masked_mul(t, V(4) * e * (e + V(1)) * inverse));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::silu>, V dy, V x) {
  const V gate = sigmoid(x);
  return dy * (gate + masked_mul(x, gate * (V(1) - gate)));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::hard_sigmoid>, V dy, V y, const Coefficients<V>& c) {
  return select(y > V(0) && y < V(1), c.alpha * dy, V(0));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::hard_swish>, V dy, V x) {
  return select(x <= V(-3), V(0), select(x >= V(3), dy, dy * (x * V(1.0 / 3) + V(0.5))));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::gelu>, V dy, V x) {
  const V density = V(inverse_root_two_pi) * exp(V(-0.5) * x * x);
  return dy * (weighted_normal_cdf(V(1), x) + masked_mul(x, density));
}

template <Real V>
TARN_HOST_DEVICE V formula(Is<BackwardOp::gelu_tanh>, V dy, V x) {
  const GeluCubic<V> g;
  const V t = clip(x, -g.saturation, g.saturation);
  const V curve = g.cubic.high * t * t;
  const V gate = sigmoid(t * (g.linear.high + curve));
  return dy * gate * (V(1) + t * (V(1) - gate) * (g.linear.high + V(3) * curve));
}
