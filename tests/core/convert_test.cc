#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "tarn/core/cpu.h"
#include "tests/support/tensors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/core/convert_test.cc"
#include <hwy/foreach_target.h>

#include "core/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::simd::HWY_NAMESPACE {

/// Copies in runs of every length from a whole vector down to none.
template <class Lane, class From, class To>
void copy_through(const From* from, To* to, std::size_t count) {
  const hn::ScalableTag<Lane> d;
  const std::size_t lanes = hn::Lanes(d);
  for (std::size_t done = 0, step = 0; done < count; ++step) {
    const std::size_t run = std::min(count - done, lanes - step % (lanes + 1));
    if (run == lanes && step % 2 == 0) {
      store_as(d, load_as(d, from + done), to + done);
    } else {
      const auto v = load_as(d, from + done, run);
      EXPECT_TRUE(hn::AllTrue(d, hn::Or(hn::FirstN(d, run), v == hn::Zero(d))));
      store_as(d, v, to + done, run);
    }
    done += run;
  }
}

template <class Lane, class... Types>
void convert_with(const Tensor& from, const Tensor& to) {
  const auto count = static_cast<std::size_t>(from.size());
  const auto try_type = [&]<class T>(std::type_identity<T>) {
    if (from.dtype() == dtype_of<T> && to.dtype() == dtype_of<Lane>) {
      copy_through<Lane>(from.data<T>(), to.data<Lane>(), count);
    } else if (to.dtype() == dtype_of<T>) {
      copy_through<Lane>(from.data<Lane>(), to.data<T>(), count);
    }
  };
  (try_type(std::type_identity<Types>()), ...);
}

void convert(const Tensor& from, const Tensor& to) {
  if (from.dtype() == DType::float64 || to.dtype() == DType::float64) {
    convert_with<double, float16, bfloat16, std::int8_t, std::uint8_t, std::int32_t>(from, to);
  } else {
    convert_with<float, float16, bfloat16, std::int8_t, std::uint8_t, std::uint16_t>(from, to);
  }
}

}  // namespace tarn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::simd {
namespace {

HWY_EXPORT(convert);

constexpr double inf = std::numeric_limits<double>::infinity();

/// Converts on every instruction set, expects the same bits from all, and gives the values.
std::vector<double> converted(const Tensor& from, DType dtype) {
  const test::Guarded source(from);
  Tensor first;
  for (const std::string& name : instruction_sets()) {
    use_instruction_set(name);
    const test::Guarded result({from.shape(), dtype});
    HWY_DYNAMIC_DISPATCH(convert)(source, result);
    if (!first.defined()) first = result.tensor().clone();
    EXPECT_TRUE(test::same_bits(first, result)) << name;
  }
  use_instruction_set(instruction_sets().front());
  return first.to_doubles();
}

bool same_value(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

void expect_same(const std::vector<double>& got, const std::vector<double>& wanted) {
  const auto [bad, expected] = std::ranges::mismatch(got, wanted, same_value);
  EXPECT_EQ(bad, got.end()) << *bad << " for " << *expected << " at " << bad - got.begin();
}

Tensor every_value_of(DType dtype) {
  const Tensor all = Tensor::empty({std::int64_t{1} << (8 * size_of(dtype))}, dtype);
  for (std::size_t i = 0; std::cmp_less(i, all.size()); ++i) {
    std::memcpy(static_cast<std::byte*>(all.raw_data()) + i * size_of(dtype), &i, size_of(dtype));
  }
  return all;
}

TEST(Convert, EveryNarrowValueLoadsExactlyAndStoresBack) {
  for (const DType lanes : {DType::float32, DType::float64}) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::int8, DType::uint8}) {
      const Tensor all = every_value_of(dtype);
      const std::vector<double> values = all.to_doubles();
      expect_same(converted(all, lanes), values);
      expect_same(converted(test::tensor_of({all.shape(), lanes}, values), dtype), values);
    }
  }
}

TEST(Convert, StoresRoundEveryMidpointToEvenAndItsNeighboursAway) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const std::vector<double> all = every_value_of(dtype).to_doubles();
    for (const DType lanes : {DType::float32, DType::float64}) {
      const auto step = [&](double x, double to) -> double {
        return lanes == DType::float64 ? std::nextafter(x, to) : std::nextafterf(x, to);
      };
      std::vector<double> inputs;
      std::vector<double> wanted;
      for (std::size_t i = 0; all[i] < inf; ++i) {
        const double gap = all[i + 1] < inf ? all[i + 1] - all[i] : all[i] - all[i - 1];
        const double middle = all[i] + gap / 2;
        const double sign = i % 3 == 0 ? -1 : 1;
        for (const double x : {step(middle, 0), middle, step(middle, inf)})
          inputs.push_back(sign * x);
        for (const std::size_t j : {i, i + i % 2, i + 1}) wanted.push_back(sign * all[j]);
      }
      expect_same(converted(test::tensor_of({{std::ssize(inputs)}, lanes}, inputs), dtype), wanted);
    }
  }
}

TEST(Convert, IntegerStoresRoundToEvenAndSaturate) {
  const std::vector<double> x{0.5, 1.5, 2.5, -2.5, 127.5, 300, 40000, 1e30, -inf, std::nan("")};
  for (const DType lanes : {DType::float32, DType::float64}) {
    const Tensor from = test::tensor_of({{10}, lanes}, x);
    expect_same(converted(from, DType::int8), {0, 2, 2, -2, 127, 127, 127, 127, -128, 0});
    expect_same(converted(from, DType::uint8), {0, 2, 2, 0, 128, 255, 255, 255, 0, 0});
  }
  expect_same(converted(test::tensor_of({{10}, DType::float32}, x), DType::uint16),
              {0, 2, 2, 0, 128, 300, 40000, 65535, 0, 0});
  expect_same(converted(test::tensor_of({{10}, DType::float64}, x), DType::int32),
              {0, 2, 2, -2, 128, 300, 40000, 2147483647, -2147483648.0, 0});
}

}  // namespace
}  // namespace tarn::simd
#endif
