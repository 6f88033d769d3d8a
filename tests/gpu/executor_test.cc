#include "tarn/runtime/executor.h"

#include <future>

#include "tarn/core/backend.h"
#include "tarn/graph/inference.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/unpooling.h"
#include "tests/support/expect_error.h"
#include "tests/support/gpu.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

class GpuExecutor : public OnGpu {};

Tensor row(const std::vector<float>& values) {
  return Tensor::from({1, 1, std::ssize(values)}, values);
}

std::vector<float> first(const std::vector<Tensor>& outputs) {
  return outputs[0].to_vector<float>();
}

/// Two kernels, with a value in the arena between them.
Model pool_and_shift() {
  const Symbol x = input("x", {1, 1, "width"});
  return Model({x}, {max_pool(x, {2}) + parameter("shift", row({10}))});
}

TEST_F(GpuExecutor, OutputsAreWhereTheInputsAre) {
  Executor executor(pool_and_shift(), {.device = gpu});
  for (const Device device : {Device::cpu(), gpu, Device::cpu()}) {
    const auto outputs = executor.run(row({1, 2, 4, 3}).to(device));
    EXPECT_EQ(outputs[0].device(), device);
    EXPECT_THAT(first(outputs), ElementsAre(12, 14));
  }
  EXPECT_THAT(first(executor.run(row({1, 2, 4, 3, 7, 8}))), ElementsAre(12, 14, 18));
}

TEST_F(GpuExecutor, RunsOnTheCallersStream) {
  Backend& backend = Backend::of(gpu);
  const Stream stream = backend.create_stream();
  {
    Executor executor(pool_and_shift(), {.device = gpu, .stream = stream});
    const Tensor x = row({0, 0}).to(gpu);
    const Tensor y = row({0}).to(gpu);
    for (const float value : {1.0F, 2.0F, 3.0F}) {
      backend.copy(x.raw_data(), &value, sizeof value, stream);
      executor.run_into({&x, 1}, {&y, 1});
      float result = 0;
      backend.copy(&result, y.raw_data(), sizeof result, stream);
      backend.synchronize(stream);
      EXPECT_EQ(result, value + 10);
    }
  }
  backend.destroy_stream(stream);
}

TEST_F(GpuExecutor, ReplaysARecordingWhileTheAddressesStayTheSame) {
  int host_calls = 0;
  const auto prepare = [&](const KernelSpec& spec) {
    return Kernel{[&, bytes = spec.inputs[0].bytes()](const KernelCall& call) {
      ++host_calls;
      Backend::of(gpu).copy(call.outputs[0], call.inputs[0], bytes, call.stream);
    }};
  };
  Registry registry;
  const Op& copy =
      registry.add("Copy", "")
          .set<FInferShape>([](const InferContext& node) { return std::vector{node.shape(0)}; })
          .set<FCompute<Gpu>>(prepare);
  const Symbol symbol = input("x", {1, 1, 2});
  Executor executor(Model({symbol}, {max_pool(make_node(copy, {}, {symbol}), {2})}),
                    {.device = gpu});

  const Tensor x = row({0, 0}).to(gpu);
  const Tensor y = row({0}).to(gpu);
  for (const float value : {1.0F, 2.0F, 3.0F, 4.0F}) {
    x.copy_from(row({0, value}));
    executor.run_into({&x, 1}, {&y, 1});
    EXPECT_THAT(y.to_vector<float>(), ElementsAre(value));
  }
  EXPECT_EQ(host_calls, 2);
  EXPECT_THAT(first(executor.run(row({9, 0}).to(gpu))), ElementsAre(9));
  EXPECT_EQ(host_calls, 3);
}

TEST_F(GpuExecutor, NeverAnswersFromStaleWeights) {
  const Model model = pool_and_shift();
  Executor executor(model, {.device = gpu});
  for (const Device device : {Device::cpu(), gpu}) {
    for (const float shift : {20.0F, 30.0F}) {
      model.variable("shift").assign(row({shift}).to(device));
      for (int run = 0; run < 3; ++run) {
        EXPECT_THAT(first(executor.run(row({1, 2}))), ElementsAre(shift + 2));
      }
    }
  }
}

TEST_F(GpuExecutor, ReportsBadDataAndGoesOn) {
  const Symbol values = input("values", {1, 1, 1});
  const Symbol indices = input("indices", {1, 1, 1}, DType::int64);
  Executor executor(
      Model({values, indices}, {max_unpool(values + values, indices, {.kernel = {2}})}),
      {.device = gpu});
  const auto run_with = [&](std::int64_t index) {
    return first(executor.run(row({3}), Tensor::from<std::int64_t>({1, 1, 1}, {index})));
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT([&] { run_with(77); }, FailsWith("MaxUnpool", "77"));
    EXPECT_THAT(run_with(1), ElementsAre(0, 6));
  }
}

/// Each thread records graphs while the other uses the default stream.
TEST_F(GpuExecutor, ThreadsShareTheDevice) {
  const Model model = pool_and_shift();
  const auto work = [&](float value) {
    for (int round = 0; round < 20; ++round) {
      Executor executor(model, {.device = gpu});
      const Tensor x = row({0, value}).to(gpu);
      const Tensor y = row({0}).to(gpu);
      for (int run = 0; run < 3; ++run) {
        executor.run_into({&x, 1}, {&y, 1});
        ASSERT_THAT((y + y).to_vector<float>(), ElementsAre(2 * (value + 10)));
      }
    }
  };
  auto other = std::async(std::launch::async, work, 1.0F);
  work(2);
  other.get();
}

TEST_F(GpuExecutor, EveryOperatorHasAKernel) {
  for (const Op* const op : default_registry().all()) {
    const bool needs_cublas = op->name().starts_with("MatMul");
    if (op->find<FIsView>() != nullptr || (needs_cublas && is_stand_in(gpu))) continue;
    EXPECT_NE(op->find<FCompute<Gpu>>(), nullptr) << op->name();
  }
}

}  // namespace
}  // namespace tarn::test
