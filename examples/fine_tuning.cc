// Cuts stripes.onnx at a named value, adds a head for a new task, trains it and saves the result.

#include <tarn/tarn.h>

#include "stripes.h"

using namespace tarn;

int main() {
  const Model loaded = load_onnx("stripes.onnx");
  const Model model(loaded.inputs(), {nn::dense(loaded.value("features"), "head", 6)});

  // The first block stays as it is, statistics included, and the second learns slowly.
  nn::Trainer trainer(model, nn::cross_entropy, nn::AdamW{.learning_rate = 3e-2},
                      {.frozen = {"conv1", "norm1"}, .rules = {{"conv2", /*rate_scale=*/0.1}}});
  nn::fit(trainer, stripes(512, 6), {.epochs = 4, .batch_size = 32});
  save_onnx(model, "six_stripes.onnx");

  return trainer.evaluate(stripes(256, 6, /*seed=*/1)).accuracy > 0.9 ? 0 : 1;
}
