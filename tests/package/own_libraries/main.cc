// Uses its own protobuf and Eigen before and after Tarn has used the ones that it was built with.

#include <google/protobuf/text_format.h>
#include <tarn/eigen.h>
#include <tarn/tarn.h>

#include <iostream>

#include "reading.pb.h"

using namespace tarn;

int main() {
  constexpr int side = 48;
  const RowMatrix<double> x = RowMatrix<double>::Random(side, side);
  Reading sent;
  sent.mutable_values()->Add(x.data(), x.data() + x.size());
  const std::string bytes = sent.SerializeAsString();

  // A product of float64 is the one that Tarn gives to Eigen.
  const Symbol matrix = input("matrix", {side, side}, DType::float64);
  save_onnx(Model({matrix}, {matmul(matrix, matrix)}), "square.onnx");
  Executor executor(load_onnx("square.onnx"));

  // Text goes through protobuf's tables of descriptors, of which the process now has two.
  Reading received;
  if (!received.ParseFromString(bytes) || received.values_size() != x.size()) return 1;
  if (!google::protobuf::TextFormat::MergeFromString("name: 'square'", &received)) return 1;
  const RowMatrix<double> y = RowMatrix<double>::Map(received.values().data(), side, side);

  const Tensor square = executor.run(view_of(y))[0];
  const double error =
      (as_matrix<double>(square) - x * x).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  std::cout << "protobuf " << GOOGLE_PROTOBUF_VERSION << " and Eigen " << EIGEN_VERSION_STRING
            << ": largest error " << error << '\n';
  return received.name() == "square" && error < 1e-12 ? 0 : 1;
}
