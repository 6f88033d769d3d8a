#pragma once

// Integer arithmetic that host code and GPU kernels share.

#ifdef __CUDACC__
#define TARN_HOST_DEVICE __host__ __device__
#else
#define TARN_HOST_DEVICE
#endif

namespace tarn {

/// The mathematical floor of a / b, for any a and a positive b.
template <class Integer>
TARN_HOST_DEVICE constexpr Integer floor_div(Integer a, Integer b) {
  return a / b - (a % b < 0 ? 1 : 0);
}

/// The mathematical ceiling of a / b, for any a and a positive b.
template <class Integer>
TARN_HOST_DEVICE constexpr Integer ceil_div(Integer a, Integer b) {
  return a / b + (a % b > 0 ? 1 : 0);
}

template <class Integer>
TARN_HOST_DEVICE constexpr Integer round_up(Integer value, Integer multiple) {
  return ceil_div(value, multiple) * multiple;
}

// std::min and std::max are not device functions.
template <class T>
TARN_HOST_DEVICE constexpr T min_of(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TARN_HOST_DEVICE constexpr T max_of(T a, T b) {
  return a < b ? b : a;
}

}  // namespace tarn
