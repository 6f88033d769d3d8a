// Tarn's side of training.py, which has the same network.
//
//   train_residual WEIGHTS BATCHES RESULT
//
// BATCHES holds "images", "labels" and perhaps "class_weights", and the settings as its metadata.

#include <tarn/tarn.h>

#include <cmath>
#include <iostream>

using namespace tarn;

namespace {

Symbol conv_norm(const Symbol& x, const nn::Scope& scope, std::int64_t channels,
                 std::int64_t kernel, std::int64_t stride) {
  const nn::ConvLayerOptions options{.channels = channels,
                                     .kernel = {kernel, kernel},
                                     .stride = {stride, stride},
                                     .pad = {kernel / 2, kernel / 2},
                                     .bias = false};
  return nn::batch_norm(nn::conv(x, scope / "0", options), scope / "1");
}

Symbol block(const Symbol& x, const nn::Scope& scope, std::int64_t channels, std::int64_t stride) {
  const Symbol h = relu(conv_norm(x, scope / "first", channels, 3, stride));
  const Symbol shortcut = stride == 1 ? x : conv_norm(x, scope / "shortcut", channels, 1, stride);
  return relu(conv_norm(h, scope / "second", channels, 3, 1) + shortcut);
}

Model network(DType dtype) {
  const Symbol image = input("image", {"batch", 3, 16, 16}, dtype);
  Symbol h = max_pool(relu(conv_norm(image, "stem", 16, 3, 1)), {3, 3}, {2, 2}, {1, 1});
  h = block(block(h, "block1", 16, 1), "block2", 32, 2);
  return Model({image}, {nn::dense(flatten(global_pool(h, PoolType::avg)), "head", 10)});
}

nn::Trainer make_trainer(const Model& model, const Safetensors& job) {
  const auto setting = [&](const char* key) {
    return job.metadata.contains(key) ? std::stod(job.metadata.at(key)) : 0;
  };
  const double rate = setting("lr");
  const double decay = setting("weight_decay");
  const std::map<std::string, nn::Optimizer> optimizers{
      {"SGD", nn::Sgd{rate, setting("momentum"), setting("nesterov") != 0, decay}},
      {"Adam", nn::Adam{.learning_rate = rate, .weight_decay = decay}},
      {"AdamW", nn::AdamW{.learning_rate = rate, .weight_decay = decay}}};
  nn::CrossEntropy loss{.label_smoothing = setting("label_smoothing")};
  if (job.tensors.contains("class_weights")) {
    loss.class_weights = job.tensors.at("class_weights").to_doubles();
  }
  nn::TrainerOptions options;
  if (setting("max_norm") > 0) options.max_gradient_norm = setting("max_norm");
  if (setting("cosine") > 0) options.schedule = nn::cosine_decay(std::llround(setting("cosine")));
  return {model, loss, optimizers.at(job.metadata.at("optimizer")), options};
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw Error("usage: train_residual WEIGHTS BATCHES RESULT");
    const Safetensors job = load_safetensors(argv[2]);
    const nn::Dataset batches(job.tensors.at("images"), job.tensors.at("labels"));
    const Model model = network(job.tensors.at("images").dtype());
    nn::load_weights(model, argv[1]);
    nn::Trainer trainer = make_trainer(model, job);
    for (std::int64_t step = 0; step < batches.size(); ++step) {
      const auto [images, labels] = batches.at(step);
      trainer.step(images, labels);
    }
    nn::save_weights(model, argv[3]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
