#include "tarn/ops/registry.h"

#include "core/fail.h"
#include "ops/families.h"

namespace tarn {

Registry& default_registry() {
  // Never destroyed, because Symbols with static storage point into it.
  static Registry* const registry = [] {
    auto* const filled = new Registry;
    register_broadcast(*filled);
    register_fill(*filled);
    register_conv(*filled);
    register_conv_backward(*filled);
    register_conv_transpose(*filled);
    register_matmul(*filled);
    register_norm(*filled);
    register_dropout(*filled);
    register_quantize(*filled);
    register_checks(*filled);
    register_cross_entropy(*filled);
    register_optimizer(*filled);
    register_pooling(*filled);
    register_reduce(*filled);
    register_repeat(*filled);
    register_resize(*filled);
    register_unpooling(*filled);
    register_layout(*filled);
    register_shape(*filled);
    register_softmax(*filled);
    register_unary(*filled);
    return filled;
  }();
  return *registry;
}

Symbol make_op(std::string_view op, const TextAttributes& attributes, std::vector<Symbol> inputs,
               std::string name) {
  const Op& found = default_registry().at(op);
  Attributes parsed = with_context([&] { return node_label(found.name(), name); },
                                   [&] { return found.parse(attributes); });
  return make_node(found, std::move(parsed), std::move(inputs), std::move(name));
}

}  // namespace tarn
