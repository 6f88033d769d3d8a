// Defines a network, trains it with a loop of its own, and saves it as stripes.onnx.

#include <tarn/tarn.h>

#include <iostream>

#include "stripes.h"

using namespace tarn;

int main() {
  const Symbol image = input("image", {"batch", 1, 16, 16});
  Symbol h = nn::conv(image, "conv1", {.channels = 8, .kernel = {3, 3}, .bias = false});
  h = max_pool(relu(nn::batch_norm(h, "norm1")), {2, 2});
  h = relu(nn::conv(h, "conv2", {.channels = 32, .kernel = {3, 3}}));
  h = flatten(global_pool(h, PoolType::avg)).named("features");
  const Model model({image}, {nn::dense(h, "logits", 4)});

  const nn::Dataset train = stripes(512, 4);
  nn::Trainer trainer(model, nn::cross_entropy, nn::Adam{.learning_rate = 1e-2});
  for (int epoch = 0; epoch < 3; ++epoch) {
    nn::Metrics total;
    for (const auto& [images, labels] : nn::batches(train, 32, {.epoch = epoch})) {
      total += trainer.step(images, labels);
    }
    std::cout << "epoch " << epoch + 1 << ": loss " << total.loss << '\n';
  }
  save_onnx(model, "stripes.onnx");

  const double accuracy = trainer.evaluate(stripes(256, 4, /*seed=*/1)).accuracy.value_or(0);
  std::cout << "test accuracy " << accuracy << '\n';
  return accuracy > 0.9 ? 0 : 1;
}
