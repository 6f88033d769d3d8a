// Weights, checkpoints and `fit`.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "tarn/io/onnx.h"
#include "tarn/io/safetensors.h"
#include "tarn/nn/fit.h"
#include "tarn/nn/layers.h"
#include "tarn/nn/weights.h"
#include "tarn/ops/unary.h"
#include "tests/nn/networks.h"
#include "tests/support/expect_error.h"
#include "tests/support/folder.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

using TrainingFiles = WithFolder;

nn::Trainer make_trainer(const nn::Optimizer& optimizer = nn::AdamW{0.01}) {
  return {small_network({.dropout = true}),
          nn::cross_entropy,
          optimizer,
          {.schedule = nn::cosine_decay(12), .accumulate = 2, .seed = 7}};
}

TEST_F(TrainingFiles, WeightsLoadByNameAndDifferencesAreListed) {
  const Model model = small_network();
  const Values before = values_of(model);
  nn::save_weights(model, folder / "weights");
  Safetensors file = load_safetensors(folder / "weights");
  file.tensors["head.bias"] = cast(Tensor::from<float>({3}, {1, 2, 3}), DType::bfloat16);
  file.tensors["head.weight"] = Tensor::zeros({3, 5}, DType::float32);
  file.tensors["body.norm.num_batches_tracked"] = Tensor::scalar<std::int64_t>(4);
  file.tensors["conv.bias"] = file.tensors.extract("body.conv.bias").mapped();
  save_safetensors(file, folder / "weights");

  EXPECT_THAT(
      [&] { nn::load_weights(model, folder / "weights"); },
      FailsWith("missing: body.conv.bias", "head.weight is float32 (3, 5)", "unused: conv"));
  EXPECT_EQ(values_of(model), before);
  const nn::WeightReport report = nn::load_weights(model, folder / "weights", {.strict = false});
  EXPECT_THAT(report.missing, ElementsAre("body.conv.bias"));
  EXPECT_THAT(report.mismatched, ElementsAre("head.weight"));
  EXPECT_THAT(report.unused, ElementsAre("conv.bias"));
  EXPECT_THAT(values_of(model)["head.bias"], ElementsAre(1, 2, 3));
}

TEST_F(TrainingFiles, ABadCheckpointChangesNothing) {
  const auto path = folder / "checkpoint";
  nn::Trainer first = make_trainer();
  const auto [images, labels] = whole(pictures(4));
  first.step(images, labels);
  EXPECT_THAT([&] { first.save(path); }, FailsWith("1 of 2 batches"));
  first.flush();
  first.set_learning_rate(0.3);
  first.save(path, {{"note", "mine"}});
  EXPECT_THAT([&] { make_trainer(nn::Sgd{}).load(path); }, FailsWith("adamw, not sgd"));

  nn::Trainer second = make_trainer();
  const Values before = values_of(second.model());
  EXPECT_THAT([&] { second.load(folder / "none"); }, FailsWith("no such file"));
  for (const auto& [key, text, message] : {std::tuple{"tarn_checkpoint", "2", "version 2"},
                                           {"steps", "1x", "\"1x\""},
                                           {"steps", "-1", "-1 steps"},
                                           {"learning_rate", "nan", "learning rate"}}) {
    Safetensors file = load_safetensors(path);
    file.metadata[key] = text;
    save_safetensors(file, folder / "bad");
    EXPECT_THAT([&] { second.load(folder / "bad"); }, FailsWith(message));
  }
  for (const char* name : {"another.layer", "head.bias"}) {
    Safetensors file = load_safetensors(path);
    file.tensors[name] = Tensor::zeros({picture_classes}, DType::float64);
    save_safetensors(file, folder / "bad");
    EXPECT_THAT([&] { second.load(folder / "bad"); }, FailsWith(name));
  }
  EXPECT_THAT([&] { nn::fit(second, pictures(4), {.checkpoint = path}); },
              FailsWith("fit did not"));
  EXPECT_EQ(values_of(second.model()), before);
  EXPECT_EQ(second.load(path), (nn::Notes{{"note", "mine"}}));
  EXPECT_EQ(values_of(second.model()), values_of(first.model()));
  EXPECT_EQ(second.steps(), 1);
  EXPECT_EQ(second.learning_rate(), first.learning_rate());
}

TEST_F(TrainingFiles, AKilledRunResumesToTheSameBits) {
  // Each death starts this test again in a new process, which must use the first one's folder.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (const char* const inherited = std::getenv("TARN_TEST_FOLDER")) {
    std::filesystem::remove(std::exchange(folder, inherited));
  }
  setenv("TARN_TEST_FOLDER", folder.c_str(), 1);
  const nn::Dataset data = pictures(53).randomly_flipped();
  nn::FitOptions options{.epochs = 3,
                         .batch_size = 8,
                         .validation = pictures(9, 1),
                         .seed = 3,
                         .checkpoint = folder / "checkpoint",
                         .checkpoint_every = 1,
                         .progress = nn::Progress::none};
  const auto run_until_killed = [&](int batches, std::chrono::microseconds delay) {
    nn::Trainer trainer = make_trainer();
    std::jthread killer;
    options.on_step = [&](const nn::Metrics&) {
      if (--batches != 0) return;
      killer = std::jthread([delay] {
        std::this_thread::sleep_for(delay);
        kill(getpid(), SIGKILL);
      });
      if (delay.count() == 0) killer.join();
    };
    nn::fit(trainer, data, options);
  };
  // Between two updates; and then wherever the delay ends, which is most likely in a write.
  EXPECT_EXIT(run_until_killed(5, {}), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EXIT(run_until_killed(5, std::chrono::microseconds(200)), testing::KilledBySignal(SIGKILL),
              "");
  unsetenv("TARN_TEST_FOLDER");

  int batches = 0;
  options.on_step = [&](const nn::Metrics&) { ++batches; };
  nn::Trainer resumed = make_trainer();
  const auto history = nn::fit(resumed, data, options);
  EXPECT_LE(batches, 3 * 7 - 7);

  options.checkpoint = folder / "unbroken";
  nn::Trainer unbroken = make_trainer();
  const auto expected = nn::fit(unbroken, data, options);
  EXPECT_EQ(values_of(resumed.model()), values_of(unbroken.model()));
  ASSERT_EQ(history.size(), 3);
  for (std::size_t i = 0; i < history.size(); ++i) {
    EXPECT_EQ(history[i].training.loss, expected[i].training.loss);
    EXPECT_EQ(history[i].validation.value().loss, expected[i].validation.value().loss);
  }
}

TEST_F(TrainingFiles, ResumingInsideAnEpochNeedsTheSameBatches) {
  nn::Trainer trainer = make_trainer();
  nn::FitOptions options{
      .batch_size = 2, .checkpoint = folder / "checkpoint", .checkpoint_every = 1};
  options.on_step = [&](const nn::Metrics&) {
    if (trainer.steps() == 2) throw Error("enough");
  };
  EXPECT_THAT([&] { nn::fit(trainer, pictures(20), options); }, FailsWith("enough"));
  options.batch_size = 4;
  EXPECT_THAT([&] { nn::fit(trainer, pictures(20), options); },
              FailsWith("batches of 2", "batches of 4"));
  options.checkpoint = folder / "no" / "such";
  EXPECT_THAT([&] { nn::fit(trainer, pictures(20), options); }, FailsWith("no/such"));
}

TEST_F(TrainingFiles, FitCanDropAShortBatch) {
  nn::Trainer trainer = make_trainer();
  const nn::FitOptions options{.batch_size = 4, .drop_last = true, .progress = nn::Progress::none};
  EXPECT_EQ(nn::fit(trainer, pictures(13), options)[0].training.samples, 12);
  EXPECT_EQ(trainer.steps(), 2);
  EXPECT_THAT([&] { nn::fit(trainer, pictures(3), options); }, FailsWith("no batch of 4"));
}

TEST_F(TrainingFiles, AnEmbeddingIsSavedAsOnnx) {
  const Symbol words = input("words", {"batch"}, DType::int64);
  const Model model({words}, {nn::embedding(words, "table", 5, 1)});
  save_onnx(model, folder / "a.onnx");
  Executor loaded(load_onnx(folder / "a.onnx"));
  EXPECT_THAT(loaded.run(Tensor::from<std::int64_t>({1}, {3}))[0].to_doubles(),
              ElementsAre(values_of(model)["table.weight"][3]));
}

TEST_F(TrainingFiles, FitLearnsAndReports) {
  nn::Trainer trainer(small_network(), nn::cross_entropy, nn::Adam{0.02});
  nn::FitOptions options{
      .epochs = 4, .batch_size = 16, .validation = pictures(50, 1), .log = folder / "log.csv"};
  testing::internal::CaptureStdout();
  const auto history = nn::fit(trainer, pictures(200), options);
  const std::string lines = testing::internal::GetCapturedStdout();
  EXPECT_EQ(history.back().training.samples, 200);
  EXPECT_GT(history.back().validation.value().accuracy.value(), 0.95);
  EXPECT_THAT(lines,
              MatchesRegex("(epoch [1-4]/4  loss [0-9.]+  acc [^\r\n]+val loss[^\r\n]+\n){4}"));
  EXPECT_THAT(read("log.csv"), MatchesRegex("epoch,loss,[a-z_,]+\n([1-4](,[-0-9.e]+){6}\n){4}"));

  options.progress = nn::Progress::bar;
  testing::internal::CaptureStdout();
  nn::fit(trainer, pictures(32), options);
  EXPECT_THAT(testing::internal::GetCapturedStdout(),
              testing::AllOf(HasSubstr("epoch 1/4 [========        ]"), HasSubstr("left\r")));
}

}  // namespace
}  // namespace tarn::test
