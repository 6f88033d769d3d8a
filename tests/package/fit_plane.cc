// Learns a linear map from data that Eigen made, saves it as plane.onnx, loads that and checks it.

#include <tarn/eigen.h>
#include <tarn/tarn.h>

#include <iostream>

#if defined(HWY_DISABLED_TARGETS) || defined(ONNX_ML) || defined(_OPENMP)
#error "Tarn's own flags have reached a user's program"
#endif

using namespace tarn;

int main() {
  const RowMatrix<float> truth = RowMatrix<float>::Random(3, 2);
  const RowMatrix<float> x = RowMatrix<float>::Random(64, 3);
  const RowMatrix<float> y = x.lazyProduct(truth);

  const Symbol point = input("point", {"batch", 3});
  const Model model({point}, {nn::dense(point, "plane", 2)});
  nn::Trainer trainer(model, nn::mse, nn::Adam{.learning_rate = 0.05});
  for (int step = 0; step < 300; ++step) trainer.step(view_of(x), view_of(y));
  save_onnx(model, "plane.onnx");

  const Tensor guess = Executor(load_onnx("plane.onnx")).run(view_of(x))[0];
  const float error = (as_matrix<float>(guess) - y).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  std::cout << "largest error " << error << '\n';
  return error < 1e-3 ? 0 : 1;
}
