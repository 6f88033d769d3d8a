#include "tarn/core/backend.h"

#include <vector>

#include "tarn/core/tensor.h"
#include "tests/support/expect_error.h"
#include "tests/support/gpu.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

class GpuBackend : public OnGpu {};

TEST_F(GpuBackend, TensorsMakeTheRoundTrip) {
  const Tensor tensor = Tensor::from<float>({3}, {1, 2, 3}).to(gpu).clone();
  EXPECT_EQ(tensor.device(), gpu);
  EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(1, 2, 3));
  EXPECT_THAT(Tensor::zeros({2}, DType::int32, gpu).to_vector<int>(), ElementsAre(0, 0));
  EXPECT_EQ(Tensor::zeros({0}, DType::int32, gpu).to(Device::cpu()).size(), 0);
}

TEST_F(GpuBackend, NamesADeviceThatIsMissing) {
  EXPECT_THAT([] { Backend::of(Device::cuda(999)); }, FailsWith("no cuda:999"));
}

TEST_F(GpuBackend, GoesOnAfterRunningOutOfMemory) {
  EXPECT_THAT([] { Tensor::empty({std::int64_t{1} << 44}, DType::uint8, gpu); },
              FailsWith("out of memory on cuda:0", "17592186044416 bytes"));
  EXPECT_THAT(Tensor::scalar(7).to(gpu).to_vector<int>(), ElementsAre(7));
}

}  // namespace
}  // namespace tarn::test
