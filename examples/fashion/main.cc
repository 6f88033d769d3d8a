// Trains a pooling network on Fashion-MNIST, saves it as ONNX, loads it again and tests that.
//
//   fashion DATASET_FOLDER OUTPUT_FOLDER

#include <tarn/tarn.h>

#include <iomanip>
#include <iostream>

#include "picture.h"

using namespace tarn;
using std::filesystem::path;

namespace {

constexpr std::int64_t epochs = 4;
constexpr std::int64_t batch_size = 64;

Symbol block(const Symbol& x, const nn::Scope& scope, std::int64_t channels) {
  const Symbol h = nn::conv(x, scope / "conv",
                            {.channels = channels, .kernel = {3, 3}, .pad = {1, 1}, .bias = false});
  return max_pool(relu(nn::batch_norm(h, scope / "norm")), {2, 2});
}

Model make_model() {
  const Symbol image = input("image", {"batch", 1, 28, 28});
  Symbol h = flatten(block(block(image, "block1", 16), "block2", 32));
  h = nn::dropout(relu(nn::dense(h, "hidden", 128)), 0.2);
  return Model({image}, {nn::dense(h, "scores", 10)});
}

/// Gives the loss of each step.
std::vector<double> train(const Model& model, const nn::Dataset& data) {
  const std::int64_t steps = epochs * nn::batches(data, batch_size).steps();
  nn::Trainer trainer(model, nn::cross_entropy, nn::AdamW{.learning_rate = 3e-3},
                      {.schedule = nn::warm_up(steps / 10, nn::cosine_decay(steps - steps / 10))});
  std::vector<double> losses;
  const auto keep_loss = [&](const nn::Metrics& step) { losses.push_back(step.loss); };
  double seconds = 0;
  for (const nn::EpochRecord& epoch :
       nn::fit(trainer, data, {.epochs = epochs, .batch_size = batch_size, .on_step = keep_loss})) {
    seconds += epoch.seconds;
  }
  std::cout << "Trained in " << seconds << " s, with " << active_instruction_set() << " on "
            << default_threads() << " thread(s).\n";
  return losses;
}

std::vector<std::int64_t> classify(const Model& model, const nn::Dataset& data) {
  Executor executor(model);
  std::vector<std::int64_t> guesses;
  for (const nn::Batch& batch : nn::batches(data, 250, {.shuffle = false})) {
    const Tensor best = argmax(executor.run(batch.inputs)[0], {.axes = {1}});
    guesses.insert(guesses.end(), best.data<std::int64_t>(),
                   best.data<std::int64_t>() + best.size());
  }
  return guesses;
}

void run(const path& from, const path& to) {
  const auto load = [&](const std::string& part) {
    return nn::idx_dataset(from / (part + "-images-idx3-ubyte.gz"),
                           from / (part + "-labels-idx1-ubyte.gz"));
  };
  const nn::Dataset test = load("t10k");
  const Model model = make_model();
  Results results{.losses = train(model, load("train"))};
  save_onnx(model, to / "fashion.onnx");

  results.guesses = classify(load_onnx(to / "fashion.onnx"), test);
  double right = 0;
  for (std::int64_t i = 0; i < test.size(); ++i) {
    right += results.guesses[i] == *test.at(i).target.data<std::int64_t>() ? 1 : 0;
  }
  results.accuracy = right / static_cast<double>(test.size());
  save_png(draw_results(results, test), to / "fashion.png");
  std::cout << "Saved " << to / "fashion.onnx" << " and loaded it again. Its accuracy on "
            << test.size() << " test images is " << 100 * results.accuracy << "%.\n"
            << "Some predictions and the loss curve are in " << to / "fashion.png" << ".\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw Error("usage: fashion DATASET_FOLDER OUTPUT_FOLDER");
    std::cout << std::fixed << std::setprecision(2);
    run(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << "fashion: " << error.what() << '\n';
    return 2;
  }
}
