#include "ops/shape/foresight.h"

#include <algorithm>
#include <map>

#include "graph/input_use.h"
#include "ops/shape/sizes.h"
#include "tarn/ops/unary.h"

namespace tarn::shapes {
namespace {

constexpr std::int64_t most_elements = 1024;
/// Of nodes and their inputs together. This also bounds the recursion.
constexpr std::int64_t most_visits = 600;

bool is_small(const Shape& shape) {
  return shape.is_known() && shape.sizes().product() <= most_elements;
}

/// Whether each element of the node's outputs is one of this input's.
bool passes_on(const Node& node, std::size_t input) {
  const std::string& name = node.op->name();
  return name == "Concat" ||
         (input == 0 && (is_view(node) || name == "Gather" || name == "Slice" || name == "Split"));
}

/// Runs small parts of a graph on tensors in which some elements are open.
class Foresight {
 public:
  static constexpr std::int64_t known = 0;
  static constexpr std::int64_t unknown = -1;

  /// Both are undefined if the value is not small.
  struct Partial {
    Tensor numbers{};
    /// For each number: `known`, `unknown`, or one more than the place of its entry in `sizes_`.
    Tensor origins{};

    bool is_known() const {
      return numbers.defined() &&
             std::count(origins.data<std::int64_t>(), origins.data<std::int64_t>() + origins.size(),
                        known) == origins.size();
    }
  };

  Partial of(const Symbol& value) {
    if (!is_small(value.shape())) return {};
    const std::pair key(&value.node(), value.index());
    if (const auto found = done_.find(key); found != done_.end()) return found->second;
    visits_ += 1 + std::ssize(value.node().inputs);
    const std::optional<Partial> made = visits_ <= most_visits ? evaluate(value) : std::nullopt;
    return done_[key] = made ? *made : all(Tensor::zeros(value.type().concrete()), unknown);
  }

  Entry entry(std::int64_t number, std::int64_t origin) const {
    if (origin == known) return {number};
    return origin == unknown ? Entry() : sizes_.data()[origin - 1];
  }

 private:
  static Partial all(const Tensor& numbers, std::int64_t origin) {
    const Tensor origins = Tensor::empty(numbers.shape(), DType::int64);
    std::fill_n(origins.data<std::int64_t>(), origins.size(), origin);
    return {numbers, origins};
  }

  std::optional<Partial> evaluate(const Symbol& value) {
    const Node& node = value.node();
    if (node.kind == Node::Kind::constant) return all(node.constant, known);
    if (node.kind != Node::Kind::op || writes_state(node)) return std::nullopt;
    const std::string& name = node.op->name();
    if (name == "Shape") return measure(node);
    if (name == "Size" && node.inputs[0].shape().is_known()) {
      return all(Tensor::scalar(node.inputs[0].shape().sizes().product()), known);
    }
    // TensorFlow's shape arithmetic is in int32.
    if (name == "Cast" && is_integer(value.dtype()) && size_of(value.dtype()) >= 4) {
      const Partial input = of(node.inputs[0]);
      if (is_integer(node.inputs[0].dtype())) {
        return Partial{cast(input.numbers, value.dtype()), input.origins};
      }
    }
    return run(value);
  }

  Partial measure(const Node& node) {
    const Symbol& x = node.inputs[0];
    const auto [first, last] =
        measured_axes(std::any_cast<const ShapeOptions&>(node.attributes), x.shape().rank());
    Dims numbers;
    Dims origins;
    for (int axis = first; axis < last; ++axis) {
      const Dim& dim = x.shape()[axis];
      if (!dim.is_known()) sizes_.push_back({.measured = x, .axis = axis});
      numbers.push_back(dim.size());
      origins.push_back(dim.is_known() ? known : std::ssize(sizes_));
    }
    return {list_of(numbers), list_of(origins)};
  }

  std::optional<Partial> run(const Symbol& value) {
    const Node& node = value.node();
    if (!is_view(node) && node.op->find<FCompute<Cpu>>() == nullptr) return std::nullopt;
    std::vector<Tensor> numbers;
    std::vector<Tensor> origins;
    bool is_known = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Partial input = of(node.inputs[i]);
      if (!input.numbers.defined() || (!input.is_known() && !passes_on(node, i)))
        return std::nullopt;
      is_known = is_known && input.is_known();
      numbers.push_back(input.numbers);
      origins.push_back(passes_on(node, i) ? input.origins : input.numbers);
    }
    const auto result_of = [&](const std::vector<Tensor>& inputs) {
      const auto count = static_cast<std::size_t>(value.index()) + 1;
      return run_op(*node.op, node.attributes, inputs, count).back();
    };
    return is_known ? all(result_of(numbers), known)
                    : Partial{result_of(numbers), result_of(origins)};
  }

  std::map<std::pair<const Node*, int>, Partial> done_;
  std::vector<Entry> sizes_;
  std::int64_t visits_ = 0;
};

}  // namespace

Symbol foreseen(const Symbol& value) {
  if (value.node().kind != Node::Kind::op) return value;
  const Foresight::Partial partial = Foresight().of(value);
  return partial.is_known() ? partial.numbers : value;
}

std::vector<Entry> foreseen_entries(const Symbol& list) {
  Foresight foresight;
  const auto [numbers, origins] = foresight.of(list);
  std::vector<Entry> entries;
  for (std::int64_t i = 0; numbers.defined() && i < numbers.size(); ++i) {
    entries.push_back(
        foresight.entry(numbers.data<std::int64_t>()[i], origins.data<std::int64_t>()[i]));
  }
  return entries;
}

}  // namespace tarn::shapes
