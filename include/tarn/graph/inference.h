#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tarn/core/shape.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/op.h"

namespace tarn {

/// What is known of a value in a graph.
struct ValueType {
  Shape shape{};
  DType dtype = DType::float32;

  static ValueType of(const TensorType& type) { return {{type.shape, type.layout}, type.dtype}; }
  /// Throws unless the shape is known.
  TensorType concrete() const { return {shape.sizes(), dtype, shape.layout()}; }
  std::size_t bytes() const { return concrete().bytes(); }
};

std::string to_string(const ValueType& type);

/// A node as inference sees it.
struct InferContext {
  const Attributes& attributes;
  std::span<const ValueType> inputs;
  /// One for each input: its host tensor where that is known, as it is for FValueInputs at bind.
  std::span<const Tensor> values;

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(attributes);
  }
  int input_count() const { return static_cast<int>(inputs.size()); }
  const Shape& shape(int input) const { return inputs.data()[input].shape; }
  DType dtype(int input) const { return inputs.data()[input].dtype; }
  const Tensor& value(int input) const { return values.data()[input]; }
};

/// One shape for each output, as far as it can be known; throws for bad attributes or shapes.
/// Runs as a node is made and again at bind, when it must give numbers.
struct FInferShape {
  using Value = std::function<std::vector<Shape>(const InferContext&)>;
};

/// One element type for each output. Without it, every output has the first input's.
struct FInferType {
  using Value = std::function<std::vector<DType>(const InferContext&)>;
};

/// Set by operators that take blocked tensors, which means that they keep the tails zero and out
/// of their results. Inference refuses a blocked input to any other.
struct FAcceptsBlocked {
  using Value = bool;
};

/// Inputs whose values decide shapes or axes. They are on the host by the time of inference at
/// bind and of FCompute's prepare phase, and kernels get a null pointer for them.
struct FValueInputs {
  using Value = std::vector<int>;
};

/// Inputs of which only the shape and type matter. They are not kept alive for the node, and
/// kernels get a null pointer for them.
struct FShapeOnlyInputs {
  using Value = std::function<std::vector<int>(const Attributes&)>;
};

/// Checks a node against its operator's signature and gives the types of its outputs.
std::vector<ValueType> infer(const Op& op, const InferContext& context);

}  // namespace tarn
