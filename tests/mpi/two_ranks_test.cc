// Every test here runs on two ranks at once.

#include "tarn/nn/fit.h"
#include "tarn/nn/layers.h"
#include "tarn/ops/broadcast.h"
#include "tarn/runtime/mpi.h"
#include "tests/nn/networks.h"
#include "tests/support/expect_error.h"
#include "tests/support/folder.h"
#include "tests/support/gpu.h"

namespace tarn::test {
namespace {

class TwoRanks : public WithFolder {
 protected:
  void SetUp() override { ASSERT_EQ(world->size(), 2); }

  std::shared_ptr<ProcessGroup> world = mpi::world();
  bool is_first = world->rank() == 0;
};

TEST_F(TwoRanks, MatchOneProcessOnTheJointBatch) {
  const nn::CrossEntropy loss{.class_weights = {1, 3, 0.5}};
  const nn::Sgd sgd{.learning_rate = 0.1, .momentum = 0.9};
  // The shares are of 3 and 4 samples, and in the last batch of 0 and 1.
  const nn::Dataset data = pictures(29);
  const nn::FitOptions options{
      .epochs = 2, .batch_size = 7, .validation = pictures(9, 1), .progress = nn::Progress::none};
  for (const int accumulate : {1, 2}) {
    nn::TrainerOptions settings{.max_gradient_norm = 1, .accumulate = accumulate};
    nn::Trainer alone(small_network({.batch_norm = false}), loss, sgd, settings);
    const nn::EpochRecord expected = nn::fit(alone, data, options).back();

    nn::seed_layers(static_cast<std::uint64_t>(world->rank()));
    settings.group = world;
    nn::Trainer together(small_network({.batch_norm = false}), loss, sgd, settings);
    nn::seed_layers(0);
    const nn::EpochRecord record = nn::fit(together, data, options).back();
    EXPECT_LT(distance(values_of(together.model()), values_of(alone.model())), 1e-6);
    EXPECT_EQ(record.training.samples, data.size());
    EXPECT_NEAR(record.training.loss, expected.training.loss, 1e-6);
    EXPECT_NEAR(record.validation.value().loss, expected.validation.value().loss, 1e-6);
    EXPECT_NEAR(record.training.accuracy.value(), expected.training.accuracy.value(), 1e-9);
  }
}

TEST_F(TwoRanks, ABadBatchOnOneFailsTheStepOnBoth) {
  nn::Trainer trainer(small_network(), nn::cross_entropy, nn::Adam{}, {.group = world});
  const nn::Batch batch = whole(pictures(4));
  const Values before = values_of(trainer.model());
  EXPECT_THAT([&] { trainer.step(batch.inputs, batch.targets + (is_first ? 0 : 3)); },
              FailsWith(is_first ? "another rank" : "out of range"));
  EXPECT_EQ(values_of(trainer.model()), before);
  trainer.step(batch.inputs, batch.targets);
  EXPECT_EQ(trainer.steps(), 1);
}

TEST_F(TwoRanks, OnlyTheFirstHasFilesAndBothResumeFromThem) {
  const auto train = [&](std::int64_t epochs, const char* checkpoint) {
    nn::Trainer trainer(small_network({.dropout = true}), nn::cross_entropy, nn::Adam{},
                        {.group = world});
    testing::internal::CaptureStdout();
    nn::fit(trainer, pictures(20),
            {.epochs = epochs,
             .batch_size = 8,
             .validation = pictures(4),
             .log = folder / "log.csv",
             .checkpoint = folder / checkpoint});
    EXPECT_EQ(testing::internal::GetCapturedStdout().empty(), !is_first);
    return values_of(trainer.model());
  };
  const Values halfway = train(1, "broken");
  EXPECT_EQ(std::filesystem::is_empty(folder), !is_first);
  const Values resumed = train(2, "broken");
  EXPECT_NE(resumed, halfway);
  EXPECT_EQ(resumed, train(2, "unbroken"));
}

TEST_F(TwoRanks, TrainOnTheStandInForAGpu) {
  if (!is_stand_in(Device::cuda())) GTEST_SKIP() << "NCCL needs a GPU for each rank";
  const Symbol x = input("x", {"batch"});
  const Model model({x}, {x * parameter("gain", Tensor::scalar(0.0F))});
  nn::Trainer trainer(model, nn::mse, nn::Sgd{1},
                      {.group = world, .executor = {.device = Device::cuda()}});
  trainer.step(Tensor::from<float>({1}, {1}), Tensor::from<float>({1}, {is_first ? 2.0F : 3.0F}));
  EXPECT_EQ(values_of(model), (Values{{"gain", {5}}}));
}

// CMake runs this alone, and expects the job to be ended.
TEST_F(TwoRanks, DISABLED_OneLeavesEarly) {
  nn::Trainer trainer(small_network(), nn::cross_entropy, nn::Adam{}, {.group = world});
  std::filesystem::remove(folder);
  if (is_first) nn::fit(trainer, pictures(20));
}

}  // namespace
}  // namespace tarn::test
