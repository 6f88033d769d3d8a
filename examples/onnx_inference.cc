// Loads the stripes.onnx that training_loop wrote, and classifies some pictures.

#include <tarn/tarn.h>

#include <iostream>

#include "stripes.h"

using namespace tarn;

int main() {
  Executor executor(load_onnx("stripes.onnx"));  // or {.device = Device::cuda()}

  const auto [images, labels] = nn::batches(stripes(6, 4, /*seed=*/2), 6).at(0);
  const Tensor guesses = argmax(executor.run(images)[0], {.axes = {1}});
  std::cout << "guesses: " << guesses << "\nlabels:  " << labels << '\n';
  return guesses.to_doubles() == labels.to_doubles() ? 0 : 1;
}
