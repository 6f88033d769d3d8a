#include "tarn/core/layout.h"

#include <gtest/gtest.h>

#include "tarn/core/shape.h"
#include "tarn/core/tensor.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

TEST(Layout, NamesSurviveParsing) {
  for (const char* name : {"NCW", "NHWC", "NCDHW4c", "NCHW16n16c", "CHWN", "NCHW3c", ""}) {
    EXPECT_EQ(to_string(Layout(name)), name);
  }
  EXPECT_EQ(Layout::channels_last(3), "NDHWC");
}

TEST(Layout, BadNamesAreRefused) {
  for (const char* name : {"NC", "NCH", "NCHWW", "NCHW16", "NCHW0c", "NCHW4h", "NCHW4c4c", "nchw",
                           "NCDW", "NCHW-4c", "NCHW99999999999c"}) {
    EXPECT_THAT([&] { Layout{name}; }, FailsWith(name));
  }
}

TEST(Layout, ABlockedTensorRecordsItsLogicalSizes) {
  const Dims logical{3, 17, 5, 6};
  const Layout layout = Layout("NCHW2n16c").sized_for(logical);
  const Tensor tensor = Tensor::empty({layout.memory_shape(logical), DType::int8, layout});
  EXPECT_EQ(tensor.shape(), (Dims{2, 2, 5, 6, 2, 16}));
  EXPECT_EQ(tensor.type().logical_shape(), logical);
  EXPECT_EQ(tensor.layout(), "NCHW2n16c");
  EXPECT_FALSE(tensor.type() == (TensorType{tensor.shape(), DType::int8, "NCHW2n16c"}));
  EXPECT_THAT([&] { layout.logical_shape({2, 3, 5, 6, 2, 16}); }, FailsWith("(2, 3, 5, 6, 2, 16)"));
}

TEST(Shape, MixesNumbersNamesAndUnknowns) {
  const Shape shape{"batch", 0, Dim(), 28};
  EXPECT_EQ(to_string(shape), "(batch, 0, ?, 28)");
  EXPECT_TRUE(shape[1].is_known());
  EXPECT_TRUE(shape.may_equal({4, 0, 1, 28}));
  EXPECT_FALSE(shape.may_equal({4, 0, 1, 29}));
  EXPECT_TRUE(shape.may_equal(Shape::of_unknown_rank()));
  EXPECT_THAT([&] { shape.sizes(); }, FailsWith("batch"));
  EXPECT_THAT([] { Dim(-1); }, FailsWith("negative"));
}

}  // namespace
}  // namespace tarn::test
