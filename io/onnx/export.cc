#include "io/onnx/export.h"

#include "core/fail.h"

namespace tarn {

std::vector<OnnxValue> OnnxExport::write(const std::vector<Symbol>& roots) {
  const std::vector<Symbol> nodes = unwritten_nodes(roots);
  check_rows(nodes);
  for (const Symbol& result : nodes) {
    std::vector<OnnxValue>& values = outputs_[&result.node()];
    values =
        with_context([&] { return result.node().label(); }, [&] { return write_node(result); });
    for (const Symbol& output : outputs_of(result)) {
      written_.push_back({output, values.data()[output.index()]});
    }
  }
  std::vector<OnnxValue> values;
  for (const Symbol& root : roots) {
    const std::vector<OnnxValue>& outputs = outputs_.at(&root.node());
    if (outputs.empty()) fail("a row cannot write the node that it stands for");
    values.push_back(outputs.data()[root.index()]);
  }
  return values;
}

std::vector<OnnxValue> OnnxExport::add(std::string op_type, std::vector<OnnxValue> inputs,
                                       OnnxAttributes attributes, int output_count) {
  std::vector<OnnxValue> outputs(static_cast<std::size_t>(output_count));
  for (OnnxValue& output : outputs) output.id = value_count_++;
  operations_.push_back(
      {std::move(op_type), "", std::move(inputs), outputs, std::move(attributes)});
  return outputs;
}

/// Each after its inputs. Unlike a Graph, this stops at what is written already.
std::vector<Symbol> OnnxExport::unwritten_nodes(const std::vector<Symbol>& roots) {
  std::vector<Symbol> order;
  std::vector<std::pair<Symbol, std::size_t>> path;
  const auto visit = [&](const Symbol& value) {
    used_.emplace(&value.node(), value.index());
    if (outputs_.try_emplace(&value.node()).second) path.emplace_back(value.sibling(0), 0);
  };
  for (const Symbol& root : roots) {
    visit(root);
    while (!path.empty()) {
      auto& [result, next_input] = path.back();
      if (next_input < result.node().inputs.size()) {
        visit(result.node().inputs[next_input++]);
      } else {
        order.push_back(result);
        path.pop_back();
      }
    }
  }
  return order;
}

void OnnxExport::check_rows(const std::vector<Symbol>& nodes) const {
  std::set<std::string> missing;
  for (const Symbol& result : nodes) {
    const Op* const op = result.node().op;
    if (op != nullptr && table_.find_export(op->name()) == nullptr) missing.insert(op->name());
  }
  if (!missing.empty()) fail("ONNX has no equivalent of {}", fmt::join(missing, ", "));
}

std::vector<OnnxValue> OnnxExport::write_node(const Symbol& result) {
  const Node& node = result.node();
  for (const ValueType& type : node.outputs) {
    const Layout& layout = type.shape.layout();
    if (layout.is_blocked()) fail("ONNX has no equivalent of the blocked layout {}", layout);
  }
  if (node.kind != Node::Kind::op) return {{value_count_++}};

  const std::size_t first = operations_.size();
  OnnxWriter writer(*this, result);
  std::vector<OnnxValue> values = (*table_.find_export(node.op->name()))(writer);
  values.resize(node.outputs.size());
  for (const Symbol& output : outputs_of(result)) {
    if (uses(output) && !values.data()[output.index()].defined()) {
      fail("ONNX has no equivalent of its output {}", output.index());
    }
  }
  if (operations_.size() > first) operations_.back().name = node.name;
  return values;
}

}  // namespace tarn
