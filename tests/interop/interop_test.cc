#include <gtest/gtest.h>

#include <numeric>

#include "tarn/dlpack.h"
#include "tarn/eigen.h"
#include "tests/support/expect_error.h"
#include "tests/support/gpu.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

template <class T>
concept CanView = requires { view_of(std::declval<T>()); };

static_assert(CanView<std::span<const float>> && CanView<std::vector<float>&>);
static_assert(CanView<RowMatrix<float>&> && CanView<Eigen::Map<RowMatrix<float>>>);
static_assert(!CanView<std::vector<float>> && !CanView<RowMatrix<float>>);

/// 0, 1, 2 and so on, so that an element's value is its offset.
Tensor offsets(std::int64_t count, DType dtype = DType::float32) {
  std::vector<double> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return tensor_of({{count}, dtype}, values);
}

TEST(Spans, ShareMemoryBothWays) {
  std::vector<float> values(6);
  const Tensor tensor = view_of(std::span(values), {2, 3});
  as_span<float>(tensor)[4] = 7;
  EXPECT_EQ(values[4], 7);
  EXPECT_EQ(as_span<const float>(tensor).size(), 6U);
  EXPECT_EQ(view_of(std::as_const(values)).type(), (TensorType{{6}}));
  EXPECT_THAT([&] { view_of(values, {2, 4}); }, FailsWith("(2, 4)", "8", "6"));
  EXPECT_THAT([&] { as_span<double>(tensor); }, FailsWith("float32", "float64"));
}

TEST(Eigen, SharesDenseMemoryBothWays) {
  RowMatrix<double> rows{{1, 2, 3}, {4, 5, 6}};
  const Tensor tensor = view_of(rows);
  EXPECT_EQ(tensor.type(), (TensorType{{2, 3}, DType::float64}));
  as_matrix<double>(tensor)(1, 0) = 9;
  EXPECT_EQ(rows(1, 0), 9);
  EXPECT_EQ(as_vector<double>(tensor)(3), 9);
  EXPECT_THAT(view_of(rows.row(1)).to_doubles(), ElementsAre(9, 5, 6));

  const Eigen::MatrixXd columns(2, 3);
  EXPECT_EQ(view_of(columns.transpose()).shape(), (Dims{3, 2}));
  EXPECT_EQ(view_of(columns.col(1)).raw_data(), columns.data() + 2);

  const Tensor halves = Tensor::from({1}, {float16(1.5f)});
  EXPECT_EQ(static_cast<float>(as_vector<Eigen::half>(halves)(0)), 1.5f);
}

TEST(Eigen, CopiesOnlyWhenAsked) {
  const RowMatrix<double> rows{{1, 2, 3}, {4, 5, 6}};
  EXPECT_THAT([&] { view_of(rows.leftCols(2)); }, FailsWith("gaps", "copy_of"));
  EXPECT_THAT([&] { view_of(rows.col(0)); }, FailsWith("gaps"));
  EXPECT_THAT(copy_of(rows.col(1)).to_doubles(), ElementsAre(2, 5));
  EXPECT_THAT(copy_of(rows.transpose().array() + 1).to_doubles(), ElementsAre(2, 5, 3, 6, 4, 7));
  EXPECT_THAT([] { as_matrix<float>(offsets(3)); }, FailsWith("2 axes", "(3)"));
}

void expect_any_strides_to_be_read(Device device) {
  Random random(5);
  for (int trial = 0; trial < 200; ++trial) {
    const DType dtype =
        pick(random, std::array{DType::uint8, DType::float16, DType::float32, DType::int64});
    StridedArray array{.dtype = dtype, .device = device};
    std::vector<double> expected{0};
    for (auto rank = draw(random, 0, 4); rank > 0; --rank) {
      array.shape.push_back(draw(random, 1, 4));
      array.strides.push_back(draw(random, -8, 8));
      for (const double offset : std::exchange(expected, {})) {
        for (int i = 0; i < array.shape.back(); ++i) {
          expected.push_back(offset + static_cast<double>(i * array.strides.back()));
        }
      }
    }
    const auto [least, most] = std::ranges::minmax(expected);
    for (double& offset : expected) offset -= least;
    const Guarded memory(offsets(std::llround(most - least) + 1, dtype), device);
    array.data = static_cast<std::byte*>(memory.tensor().raw_data()) +
                 static_cast<std::size_t>(-least) * size_of(dtype);

    const Tensor tensor = from_strided(array, {}, ChannelsLast::copy);
    EXPECT_EQ(tensor.type(), (TensorType{array.shape, dtype}));
    EXPECT_EQ(tensor.device(), device);
    ASSERT_EQ(tensor.to_doubles(), expected) << to_string(array.strides);
  }
}

TEST(Strides, OfAnyKindAreRead) { expect_any_strides_to_be_read(Device::cpu()); }

TEST(Strides, ThatPutChannelsLastBecomeALayout) {
  const Tensor memory = offsets(24);
  const StridedArray array{memory.raw_data(), {1, 2, 3, 4}, {99, 1, 8, 2}};
  const Tensor shared = from_strided(array);
  EXPECT_EQ(shared.type(), (TensorType{{1, 3, 4, 2}, DType::float32, "NHWC"}));
  EXPECT_EQ(shared.raw_data(), memory.raw_data());
  EXPECT_EQ(to_strided(shared).shape, array.shape);
  EXPECT_EQ(to_strided(shared).strides, (Dims{24, 1, 8, 2}));
  EXPECT_EQ(from_strided(array, {}, ChannelsLast::copy).shape(), array.shape);
}

TEST(Strides, OddAndBadArrays) {
  alignas(2) std::array<std::uint8_t, 3> bytes{0, 1, 1};
  EXPECT_THAT(from_strided({.data = &bytes[1], .dtype = DType::uint16}).to_doubles(),
              ElementsAre(257));
  EXPECT_EQ(from_strided({nullptr, {0, 3}, {1, 7}}).shape(), (Dims{0, 3}));
  EXPECT_THAT([] { from_strided({nullptr, {2}, {2}}); }, FailsWith("null"));
  EXPECT_THAT([&] { from_strided({&bytes, {2, 2}, {1}}); }, FailsWith("(1)", "(2, 2)"));
  EXPECT_THAT([&] { from_strided({&bytes, {-2}}); }, FailsWith("-2"));
  EXPECT_THAT([&] { from_strided({&bytes, {3}, {INT64_MAX}}); }, FailsWith("too large"));
}

/// Another framework's matrix, which counts the calls of its deleter.
struct Lender {
  std::array<float, 5> values{0, 1, 2, 3, 4};
  Dims shape{2, 2};
  int returned = 0;
  DLManagedTensor managed{
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.begin(), nullptr, sizeof(float)},
      this,
      [](DLManagedTensor* self) { ++static_cast<Lender*>(self->manager_ctx)->returned; }};
};

TEST(DLPack, MemoryGoesBackWithTheLastTensor) {
  Lender lender;
  Tensor flat = from_dlpack(&lender.managed).viewed_as({{4}});
  EXPECT_EQ(flat.raw_data(), &lender.values[1]);
  EXPECT_EQ(lender.returned, 0);
  flat = {};
  EXPECT_EQ(lender.returned, 1);
}

TEST(DLPack, MemoryGoesBackAfterACopyOrAnError) {
  Lender lender;
  DLTensor& source = lender.managed.dl_tensor;
  Dims transposed{1, 2};
  source.strides = transposed.begin();
  const Tensor copy = from_dlpack(&lender.managed);
  EXPECT_THAT(copy.to_doubles(), ElementsAre(1, 3, 2, 4));
  EXPECT_EQ(lender.returned, 1);

  const auto take = [&] { from_dlpack(&lender.managed); };
  source.device.device_type = kDLMetal;
  EXPECT_THAT(take, FailsWith("device type 8"));
  source.dtype = {kDLComplex, 64, 1};
  EXPECT_THAT(take, FailsWith("code 5", "64 bits"));
  source.ndim = 13;
  EXPECT_THAT(take, FailsWith("12", "13"));
  EXPECT_EQ(lender.returned, 4);
}

TEST(DLPack, ALoanKeepsItsTensorAlive) {
  auto memory = std::make_shared<std::array<std::uint16_t, 6>>();
  DLManagedTensor* const loan =
      to_dlpack(Tensor::view(memory.get(), {{2, 3}, DType::uint16}, {}, memory));
  const DLTensor& lent = loan->dl_tensor;
  EXPECT_EQ(lent.data, memory.get());
  EXPECT_EQ(lent.dtype.code, kDLUInt);
  EXPECT_EQ(lent.dtype.bits, 16);
  EXPECT_THAT((std::array{lent.shape[0], lent.shape[1], lent.strides[0], lent.strides[1]}),
              ElementsAre(2, 3, 3, 1));
  EXPECT_EQ(memory.use_count(), 2);
  loan->deleter(loan);
  EXPECT_EQ(memory.use_count(), 1);
}

void expect_round_trips(Device device) {
  for (const DType dtype : all_dtypes) {
    const Tensor tensor = Tensor::zeros({{2, 3, 4, 5}, dtype, "NHWC"}, device);
    const Tensor back = from_dlpack(to_dlpack(tensor));
    EXPECT_EQ(back.type(), tensor.type());
    EXPECT_EQ(back.device(), device);
    EXPECT_EQ(back.raw_data(), tensor.raw_data());
  }
}

TEST(DLPack, EveryTypeComesBack) { expect_round_trips(Device::cpu()); }

using InteropOnGpu = OnGpu;

TEST_F(InteropOnGpu, SharesAndCopies) {
  expect_round_trips(gpu);
  expect_any_strides_to_be_read(gpu);
  EXPECT_THAT([] { as_span<float>(offsets(2).to(gpu)); }, FailsWith("cuda", "host"));
}

}  // namespace
}  // namespace tarn::test
