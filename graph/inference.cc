#include "tarn/graph/inference.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/element_count.h"

namespace tarn {
namespace {

void check_signature(const Op& op, const InferContext& context) {
  const int count = context.input_count();
  if (count < op.fewest_inputs()) {
    fail("needs at least {} input(s), but got {}", op.fewest_inputs(), count);
  }
  if (count > op.most_inputs()) {
    fail("takes at most {} input(s), but got {}", op.most_inputs(), count);
  }
  if (context.attributes.type() != op.defaults().type()) {
    fail("its attributes are not of the operator's options type");
  }
  if (count > 0 && std::ranges::find(op.dtypes(), context.dtype(0)) == op.dtypes().end()) {
    fail("does not take {}; it takes {}", context.dtype(0), fmt::join(op.dtypes(), ", "));
  }
  for (const ValueType& input : context.inputs) {
    if (input.shape.layout().is_blocked() && op.find<FAcceptsBlocked>() == nullptr) {
      fail("does not take the blocked layout {}; convert it with to_layout", input.shape.layout());
    }
  }
}

}  // namespace

std::string to_string(const ValueType& type) {
  return fmt::format("{} {}", type.dtype, type.shape);
}

std::vector<ValueType> infer(const Op& op, const InferContext& context) {
  check_signature(op, context);
  const auto* const infer_shape = op.find<FInferShape>();
  if (infer_shape == nullptr) fail("has no FInferShape");
  const auto* const infer_type = op.find<FInferType>();
  if (infer_type == nullptr && context.inputs.empty()) fail("has no inputs and no FInferType");

  std::vector<Shape> shapes = (*infer_shape)(context);
  const std::vector<DType> dtypes =
      infer_type ? (*infer_type)(context) : std::vector<DType>(shapes.size(), context.dtype(0));
  if (shapes.empty() || dtypes.size() != shapes.size()) {
    fail("inference gave {} shapes and {} types", shapes.size(), dtypes.size());
  }
  std::vector<ValueType> outputs;
  outputs.reserve(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    check_element_count(shapes[i]);
    outputs.push_back({std::move(shapes[i]), dtypes[i]});
  }
  return outputs;
}

}  // namespace tarn
