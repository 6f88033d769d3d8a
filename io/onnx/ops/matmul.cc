#include "tarn/ops/matmul.h"

#include "io/onnx/ops/families.h"

namespace tarn {

void add_matmul_rows(OnnxTable& table) {
  table.add("MatMul", [](OnnxNode& node) { return matmul(node.input(0), node.input(1)); });
}

}  // namespace tarn
