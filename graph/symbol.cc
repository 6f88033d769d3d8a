#include "tarn/graph/symbol.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "core/fail.h"
#include "graph/element_count.h"

namespace tarn {
namespace {

std::shared_ptr<Node> make_leaf(Node::Kind kind, std::string name, ValueType type) {
  auto node = std::make_shared<Node>();
  node->kind = kind;
  node->name = name;
  node->outputs.push_back(std::move(type));
  node->output_names.push_back(std::move(name));
  return node;
}

Symbol make_variable(std::string name, Tensor value, bool trainable) {
  auto node = make_leaf(Node::Kind::variable, name, ValueType::of(value.type()));
  node->variable =
      std::make_shared<Variable>(std::move(name), std::move(value).unshared(), trainable);
  return {std::move(node), 0};
}

}  // namespace

Symbol::Symbol(const Tensor& constant)
    : node_(make_leaf(Node::Kind::constant, {}, ValueType::of(constant.type()))) {
  node_->constant = constant.to(Device::cpu());
}

Symbol::Symbol(std::shared_ptr<Node> node, int index) : node_(std::move(node)), index_(index) {
  if (index < 0 || index >= std::ssize(this->node().outputs)) {
    fail("{} has {} output(s), so none with index {}", node_->label(), node_->outputs.size(),
         index);
  }
}

const Node& Symbol::node() const {
  if (!node_) fail("the symbol is undefined");
  return *node_;
}

const ValueType& Symbol::type() const { return node().outputs[static_cast<std::size_t>(index_)]; }

const std::string& Symbol::name() const {
  return node().output_names[static_cast<std::size_t>(index_)];
}

Symbol Symbol::named(std::string name) const {
  if (node().name.empty()) node_->name = name;
  node_->output_names[static_cast<std::size_t>(index_)] = std::move(name);
  return *this;
}

std::vector<Symbol> outputs_of(const Symbol& result) {
  std::vector<Symbol> outputs;
  for (int i = 0; i < std::ssize(result.node().outputs); ++i) outputs.push_back(result.sibling(i));
  return outputs;
}

Node::Node() {
  static std::atomic<std::uint64_t> last_serial{0};
  serial = ++last_serial;
}

Node::~Node() {
  // Recursion would overflow the stack on a long chain. So the outermost destructor releases the
  // inputs in a loop, and those that it sets off hand theirs over to it.
  thread_local std::vector<Symbol>* outermost = nullptr;
  if (outermost != nullptr) {
    std::ranges::move(inputs, std::back_inserter(*outermost));
    return;
  }
  outermost = &inputs;
  while (!inputs.empty()) {
    const Symbol released = std::move(inputs.back());
    inputs.pop_back();
  }
  outermost = nullptr;
}

std::string Node::label() const {
  const std::string what = kind == Kind::op         ? op->name()
                           : kind == Kind::input    ? "input"
                           : kind == Kind::constant ? "constant"
                                                    : "variable";
  return node_label(what, name);
}

std::string node_label(const std::string& what, const std::string& name) {
  return name.empty() ? what : fmt::format("{} \"{}\"", what, name);
}

Symbol input(std::string name, Shape shape, DType dtype) {
  with_context([&] { return node_label("input", name); }, [&] { check_element_count(shape); });
  return {make_leaf(Node::Kind::input, std::move(name), {std::move(shape), dtype}), 0};
}

Symbol parameter(std::string name, Tensor value) {
  return make_variable(std::move(name), std::move(value), true);
}

Symbol buffer(std::string name, Tensor value) {
  return make_variable(std::move(name), std::move(value), false);
}

Symbol make_node(const Op& op, Attributes attributes, std::vector<Symbol> inputs,
                 std::string name) {
  auto node = std::make_shared<Node>();
  node->op = &op;
  node->name = std::move(name);
  node->attributes = std::move(attributes);
  node->inputs = std::move(inputs);
  node->outputs = with_context([&] { return node->label(); },
                               [&] {
                                 std::vector<ValueType> types;
                                 std::vector<Tensor> values;
                                 for (const Symbol& input : node->inputs) {
                                   types.push_back(input.type());
                                   values.push_back(input.node().constant);
                                 }
                                 return infer(op, {node->attributes, types, values});
                               });
  node->output_names.resize(node->outputs.size());
  return {std::move(node), 0};
}

}  // namespace tarn
