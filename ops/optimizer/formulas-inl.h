// The update rules, on numbers or on vectors. Include this inside a namespace that has, for V:
//
//   splat<V>(double)
//   square_root(V)
//   without_subnormals(V)   State that only decays would end there, where processors are slow.

template <class V>
TARN_HOST_DEVICE Coefficients<V> coefficients_as(const Coefficients<double>& c) {
  return {splat<V>(c.gradient_scale),
          splat<V>(c.decay),
          splat<V>(c.shrink),
          splat<V>(c.step_size),
          splat<V>(c.beta1),
          splat<V>(c.beta2),
          splat<V>(c.rest_of_beta1),
          splat<V>(c.rest_of_beta2),
          splat<V>(c.root_correction),
          splat<V>(c.epsilon),
          c.nesterov};
}

/// Gives the new weight, and advances as much state as the rule has.
template <Rule R, class V>
TARN_HOST_DEVICE V updated(const Coefficients<V>& c, V weight, V gradient, V* state) {
  const V slope = gradient * c.gradient_scale + c.decay * weight;
  if constexpr (R == Rule::sgd) {
    return weight - c.step_size * slope;
  } else if constexpr (R == Rule::momentum) {
    state[0] = without_subnormals(state[0] * c.beta1 + slope);
    return weight - c.step_size * (c.nesterov ? slope + c.beta1 * state[0] : state[0]);
  } else {
    state[0] = without_subnormals(state[0] + c.rest_of_beta1 * (slope - state[0]));
    state[1] = without_subnormals(state[1] * c.beta2 + c.rest_of_beta2 * slope * slope);
    const V spread = square_root(state[1]) * c.root_correction + c.epsilon;
    return weight * c.shrink - c.step_size * state[0] / spread;
  }
}
