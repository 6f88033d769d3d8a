// What the public functions share.

#include "tarn/ops/shape.h"

namespace tarn {

Tensor list_of(std::span<const std::int64_t> values) {
  return Tensor::from({std::ssize(values)}, std::vector(values.begin(), values.end()));
}

std::vector<Tensor> detail::apply(std::string_view op, const Attributes& attributes,
                                  const std::vector<Tensor>& inputs, std::size_t output_count) {
  return run_op(default_registry().at(op), attributes, inputs, output_count);
}

std::vector<Symbol> detail::apply(std::string_view op, const Attributes& attributes,
                                  std::vector<Symbol> inputs, std::size_t) {
  return outputs_of(make_node(default_registry().at(op), attributes, std::move(inputs)));
}

}  // namespace tarn
