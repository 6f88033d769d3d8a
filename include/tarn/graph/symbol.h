#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tarn/core/shape.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/op.h"
#include "tarn/graph/variable.h"

namespace tarn {

struct Node;

/// A value in a graph: one output of a node. It keeps alive all that it is computed from.
class Symbol {
 public:
  /// No value at all: `defined()` is false.
  Symbol() = default;
  /// A constant. It shares the tensor's memory, which must not change afterwards.
  Symbol(const Tensor& constant);
  Symbol(std::shared_ptr<Node> node, int index);

  bool defined() const { return node_ != nullptr; }
  const Node& node() const;
  /// Which of the node's outputs this is.
  int index() const { return index_; }
  /// Another output of the same node.
  Symbol sibling(int index) const { return {node_, index}; }

  const ValueType& type() const;
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  /// Empty unless one was given.
  const std::string& name() const;
  /// Names the value, for every Symbol that refers to it, and returns it.
  Symbol named(std::string name) const;

  /// Whether both are the same output of the same node.
  bool is(const Symbol& other) const { return node_ == other.node_ && index_ == other.index_; }

 private:
  friend struct Node;

  std::shared_ptr<Node> node_;
  int index_ = 0;
};

struct Node {
  enum class Kind : std::uint8_t { input, constant, variable, op };

  Node();
  Node(const Node&) = delete;
  ~Node();

  /// For messages, such as `Pooling "pool1"`.
  std::string label() const;

  Kind kind = Kind::op;
  /// No other node has it, apart from copies with the same operator and options.
  std::uint64_t serial;
  std::string name;
  std::vector<ValueType> outputs;
  std::vector<std::string> output_names;

  Tensor constant;                     ///< for Kind::constant
  std::shared_ptr<Variable> variable;  ///< for Kind::variable
  const Op* op = nullptr;              ///< this and the rest for Kind::op
  Attributes attributes;
  std::vector<Symbol> inputs;
};

/// Every output of the node that gives `result`.
std::vector<Symbol> outputs_of(const Symbol& result);

/// How messages refer to a node, which may have no name.
std::string node_label(const std::string& what, const std::string& name);

/// A value that the caller gives to each run.
Symbol input(std::string name, Shape shape, DType dtype = DType::float32);
/// A trainable Variable. It copies `value`, unless that is its memory's only owner.
Symbol parameter(std::string name, Tensor value);
/// A Variable that is state but is not trained.
Symbol buffer(std::string name, Tensor value);

/// Makes a node, infers its types and returns its first output.
Symbol make_node(const Op& op, Attributes attributes, std::vector<Symbol> inputs,
                 std::string name = {});

}  // namespace tarn
