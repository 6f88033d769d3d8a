#include "tarn/core/tensor.h"

#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "tarn/core/backend.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

TEST(Tensor, CopiesShareStorageAndClonesDoNot) {
  const Tensor original = Tensor::from({2}, {1.f, 2.f});
  const std::vector<Tensor> others{original, original.clone()};
  original.data<float>()[0] = 9;
  EXPECT_EQ(others[0].to_vector<float>(), (std::vector{9.f, 2.f}));
  EXPECT_EQ(others[1].to_vector<float>(), (std::vector{1.f, 2.f}));
}

TEST(Tensor, OwnedMemoryIsAligned) {
  for (const std::int64_t size : {0, 1, 1000, 5'000'000}) {
    const Tensor tensor = Tensor::empty({size}, DType::int8);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.raw_data()) % Backend::alignment, 0U);
  }
}

TEST(Tensor, ViewsUseTheCallersMemory) {
  std::vector<double> memory{1, 2, 3, 4, 5, 6};
  Tensor::view(memory.data() + 1, {2, 2}).copy_from(Tensor::zeros({2, 2}, DType::float64));
  EXPECT_EQ(memory, (std::vector<double>{1, 0, 0, 0, 0, 6}));
  void* const misaligned = reinterpret_cast<char*>(memory.data()) + 1;
  EXPECT_THAT([&] { Tensor::view(misaligned, {{1}, DType::float64}); }, FailsWith("multiple of 8"));
}

TEST(Tensor, AViewKeepsItsSourceAlive) {
  Tensor view = Tensor::from({4}, {1, 2, 3, 4});
  for (int i = 0; i < 200'000; ++i) view = view.viewed_as({{2, 2}, DType::int32});
  EXPECT_EQ(view.to_vector<int>(), (std::vector{1, 2, 3, 4}));
}

TEST(Tensor, MistakesAreNamed) {
  const Tensor two = Tensor::from({2}, {1.f, 2.f});
  EXPECT_THAT([&] { two.data<double>(); }, FailsWith("float32", "float64"));
  EXPECT_THAT([] { Tensor::from({3}, {1.f}); }, FailsWith("(3)", "got 1"));
  EXPECT_THAT([] { Tensor::empty({2, -1}, DType::int8); }, FailsWith("negative"));
  EXPECT_THAT([] { Tensor::empty({1L << 40, 1L << 40}, DType::int8); }, FailsWith("too many"));
  EXPECT_THAT([] { Tensor::empty({1L << 60}, DType::int8); }, FailsWith("limit is 2^56"));
  EXPECT_THAT([] { Tensor().shape(); }, FailsWith("undefined"));
  EXPECT_THAT([&] { two.with_layout("NCHW"); }, FailsWith("(2)", "NCHW"));
}

std::string printed(const Tensor& tensor, int precision = 6) {
  std::ostringstream text;
  text.precision(precision);
  text << tensor;
  return text.str();
}

TEST(Tensor, PrintsEachTypeExactly) {
  EXPECT_EQ(printed(Tensor::from({1, 2}, {1.5f, -2.f})), "float32 (1, 2) [[1.5, -2]]");
  EXPECT_EQ(printed(Tensor::scalar(INT64_MAX)), "int64 () 9223372036854775807");
  EXPECT_EQ(printed(Tensor::from<std::uint8_t>({1}, {65})), "uint8 (1) [65]");
  EXPECT_THAT(printed(Tensor::from({2}, {true, false})), testing::EndsWith("[true, false]"));
  EXPECT_EQ(printed(Tensor::scalar(float16(3.14159f)), 2), "float16 () 3.1");
  EXPECT_EQ(printed(Tensor::zeros({1'000'000'000, 0}, DType::int8)), "int8 (1000000000, 0) []");
}

TEST(Tensor, PrintsRowsInColumnsAndShortensLongAxes) {
  EXPECT_EQ(printed(Tensor::from({2, 2, 2}, {1, 2, 3, -40, 5, 6, 7, 8})), R"(int32 (2, 2, 2)
[[[  1,   2],
  [  3, -40]],

 [[  5,   6],
  [  7,   8]]])");
  const Tensor wide = Tensor::zeros({2, 500}, DType::int32);
  wide.data<int>()[999] = 9;
  EXPECT_EQ(printed(wide), R"(int32 (2, 500)
[[0, 0, 0, ..., 0, 0, 0],
 [0, 0, 0, ..., 0, 0, 9]])");
}

TEST(HalfTypes, RoundToNearestEven) {
  EXPECT_EQ(float(float16(2049.f)), 2048.f);
  EXPECT_EQ(float(float16(2051.f)), 2052.f);
  EXPECT_TRUE(std::isinf(float(float16(65520.f))));
  EXPECT_EQ(float(bfloat16(257.f)), 256.f);
  EXPECT_EQ(float(bfloat16(259.f)), 260.f);
  EXPECT_TRUE(std::isnan(float(bfloat16(NAN))));
}

TEST(Device, Parses) {
  EXPECT_EQ(Device::parse("cpu"), Device::cpu());
  EXPECT_EQ(Device::parse("cuda:3"), Device::cuda(3));
  for (const char* text : {"gpu", "cuda:", "cuda:-1", "cuda:1x"}) {
    EXPECT_THAT([&] { Device::parse(text); }, FailsWith(text));
  }
}

}  // namespace
}  // namespace tarn::test
