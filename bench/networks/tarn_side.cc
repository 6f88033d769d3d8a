// Tarn as users call it. Its configuration is a device, or the CPU's instruction set to keep to.

#include <memory>

#include "bench/networks/side.h"
#include "tarn/core/backend.h"
#include "tarn/core/cpu.h"
#include "tarn/io/onnx.h"
#include "tarn/nn/trainer.h"

namespace tarn::bench {
namespace {

Loaded for_inference(const Model& model, const std::vector<Tensor>& inputs, Device device) {
  const auto executor = std::make_shared<Executor>(model, ExecutorOptions{.device = device});
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  return {[=] {
            *outputs = executor->run(inputs);
            Backend::of(device).synchronize(nullptr);
          },
          [=] { return *outputs; }};
}

/// The optimiser is that of pytorch_side.py. The result is each step's loss.
Loaded for_training(const Model& model, const std::vector<Tensor>& batch, Device device) {
  const auto trainer = std::make_shared<nn::Trainer>(
      model, nn::cross_entropy, nn::Sgd{.learning_rate = 0.01, .momentum = 0.9},
      nn::TrainerOptions{.executor = {.device = device}});
  const auto losses = std::make_shared<std::vector<double>>();
  return {[=] { losses->push_back(trainer->step(batch).loss); },
          [=] { return std::vector{Tensor::from({std::ssize(*losses)}, *losses)}; }};
}

Loaded load(const Job& job) {
  const Device device = job.configuration == "cuda" ? Device::cuda() : Device::cpu();
  if (job.configuration == "AVX2") use_instruction_set(job.configuration);
  std::vector<Tensor> inputs = job.inputs;
  for (Tensor& input : inputs) input = input.to(device);
  return (job.work == "train" ? for_training : for_inference)(load_onnx(job.model), inputs, device);
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  return tarn::bench::run_side(argc, argv, tarn::active_instruction_set(), tarn::bench::load);
}
