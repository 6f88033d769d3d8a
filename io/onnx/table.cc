#include "io/onnx/ops/families.h"

namespace tarn {

const OnnxTable& OnnxTable::standard() {
  static const OnnxTable standard = [] {
    OnnxTable table;
    add_elementwise_rows(table);
    add_conv_rows(table);
    add_matmul_rows(table);
    add_norm_rows(table);
    add_pooling_rows(table);
    add_quantize_rows(table);
    add_reduce_rows(table);
    add_resize_rows(table);
    add_shape_rows(table);
    return table;
  }();
  return standard;
}

void OnnxTable::add(const std::string& name, Import load) { imports_[name] = std::move(load); }

void OnnxTable::add(const std::string& name, std::function<Symbol(OnnxNode&)> load) {
  add(name, [load_one = std::move(load)](OnnxNode& node) { return std::vector{load_one(node)}; });
}

void OnnxTable::add_export(const std::string& op, Export save) { exports_[op] = std::move(save); }

void OnnxTable::add_export(const std::string& op, std::function<OnnxValue(OnnxWriter&)> save) {
  add_export(op,
             [save_one = std::move(save)](OnnxWriter& out) { return std::vector{save_one(out)}; });
}

void OnnxTable::add_export(const std::string& op, const std::string& onnx_name) {
  add_export(op, [onnx_name](OnnxWriter& out) { return out.add(onnx_name, out.inputs()); });
}

const OnnxTable::Import* OnnxTable::find(std::string_view name) const {
  const auto found = imports_.find(name);
  return found == imports_.end() ? nullptr : &found->second;
}

const OnnxTable::Export* OnnxTable::find_export(std::string_view op) const {
  const auto found = exports_.find(op);
  return found == exports_.end() ? nullptr : &found->second;
}

std::vector<std::string> OnnxTable::names() const {
  std::vector<std::string> names;
  for (const auto& row : imports_) names.push_back(row.first);
  return names;
}

}  // namespace tarn
