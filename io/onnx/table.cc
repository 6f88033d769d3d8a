#include "io/onnx/ops/families.h"

namespace tarn {

const OnnxTable& OnnxTable::standard() {
  static const OnnxTable standard = [] {
    OnnxTable table;
    add_elementwise_rows(table);
    add_conv_rows(table);
    add_matmul_rows(table);
    add_pooling_rows(table);
    add_reduce_rows(table);
    add_shape_rows(table);
    return table;
  }();
  return standard;
}

void OnnxTable::add(const std::string& name, std::function<std::vector<Symbol>(OnnxNode&)> load) {
  rows_[name] = {std::move(load)};
}

void OnnxTable::add(const std::string& name, std::function<Symbol(OnnxNode&)> load) {
  add(name, [load_one = std::move(load)](OnnxNode& node) { return std::vector{load_one(node)}; });
}

const OnnxRow* OnnxTable::find(std::string_view name) const {
  const auto found = rows_.find(name);
  return found == rows_.end() ? nullptr : &found->second;
}

std::vector<std::string> OnnxTable::names() const {
  std::vector<std::string> names;
  for (const auto& row : rows_) names.push_back(row.first);
  return names;
}

}  // namespace tarn
