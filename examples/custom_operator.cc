// Registers an operator with its gradient, and trains through it.

#include <tarn/tarn.h>

#include <cmath>
#include <iostream>

using namespace tarn;

namespace {

void register_arctangent() {
  default_registry()
      .add("Arctangent", "The inverse of the tangent")
      .dtypes(std::array{DType::float32})
      .set<FInferShape>([](const InferContext& node) { return std::vector{node.shape(0)}; })
      .set<FGradient>([](const GradientContext& node) {
        return std::vector{node.dy() / (1 + node.input(0) * node.input(0))};
      })
      .set<FCompute<Cpu>>([](const KernelSpec& spec) {
        const std::int64_t size = spec.inputs[0].size();
        const bool adds = spec.requests[0] == Request::add;
        return Kernel{[=](const KernelCall& call) {
          auto* const y = call.output<float>(0);
          for (std::int64_t i = 0; i < size; ++i) {
            y[i] = std::atan(call.input<float>(0)[i]) + (adds ? y[i] : 0);
          }
        }};
      });
}

template <Operand V>
V arctangent(const V& x) {
  return call_op("Arctangent", {}, x);
}

}  // namespace

int main() {
  register_arctangent();
  const Tensor points = Tensor::from<float>({4}, {-1, -0.5, 0.25, 1});
  const Tensor targets = arctangent(3 * points);

  const Symbol x = input("x", {"batch"});
  const Model model({x}, {arctangent(x * parameter("gain", Tensor::scalar(1.0F)))});
  nn::Trainer trainer(model, nn::mse, nn::Sgd{.learning_rate = 2, .momentum = 0.8});
  for (int step = 0; step < 100; ++step) trainer.step(points, targets);

  const double gain = model.variable("gain").value().to_doubles()[0];
  std::cout << "the gain has gone from 1 to " << gain << '\n';
  return std::abs(gain - 3) < 0.01 ? 0 : 1;
}
