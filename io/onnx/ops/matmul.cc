#include "tarn/ops/matmul.h"

#include <numeric>

#include "core/fail.h"
#include "io/onnx/ops/families.h"

namespace tarn {
namespace {

Symbol matrix_input(OnnxNode& node, int index) {
  Symbol matrix = node.input(index);
  if (matrix.shape().has_rank() && matrix.shape().rank() != 2) {
    fail("input {} must be a matrix, but is {}", index, matrix.shape());
  }
  return matrix;
}

Symbol load_gemm(OnnxNode& node) {
  const GemmOptions options{node.get("alpha", 1.0), node.get("beta", 1.0),
                            node.get("transA", false), node.get("transB", false)};
  if (node.opset() < 7) node.ignore("broadcast");
  const Symbol a = matrix_input(node, 0);
  const Symbol b = matrix_input(node, 1);
  const Symbol c = node.optional_input(2);
  if (!c.defined()) return gemm(a, b, options);
  if (c.shape().rank() > 2) fail("C must broadcast to a matrix, but is {}", c.shape());
  return gemm(a, b, c, options);
}

OnnxValue operand(OnnxWriter& out, int index, bool is_transposed) {
  const Shape& shape = out.source(index).shape();
  if (!is_transposed || shape.rank() == 1) return out.input(index);
  if (!shape.has_rank()) fail("cannot transpose operand {}, whose rank is unknown", index);
  Dims axes = Dims::filled(shape.rank(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return out.add("Transpose", {out.input(index)}, {{"perm", axes}});
}

OnnxValue save_matmul(OnnxWriter& out) {
  const auto [transpose_a, transpose_b] = out.options<MatMulOptions>();
  const bool has_matrices = out.source(0).shape().rank() == 2 && out.source(1).shape().rank() == 2;
  if (has_matrices && (transpose_a || transpose_b)) {
    return out.add("Gemm", out.inputs(), {{"transA", transpose_a}, {"transB", transpose_b}});
  }
  return out.add("MatMul", {operand(out, 0, transpose_a), operand(out, 1, transpose_b)});
}

}  // namespace

void add_matmul_rows(OnnxTable& table) {
  table.add("MatMul", [](OnnxNode& node) { return matmul(node.input(0), node.input(1)); });
  table.add("Gemm", load_gemm);
  table.add_export("MatMul", save_matmul);
}

}  // namespace tarn
