#include "ops/conv/gradients.h"

#include "tarn/ops/reduce.h"

namespace tarn::conv_plan {
namespace {

Symbol bias_gradient(const Layout& option, const Symbol& y, const Symbol& dy) {
  const Layout& layout = option.empty() ? y.shape().layout() : option;
  return sum(dy, {.axes = {layout.empty() ? 1 : layout.axis_of('C')}, .exclude = true});
}

}  // namespace

std::vector<Symbol> gradient_of(const Family& family, Pass pass, const Layout& layout,
                                const GradientContext& context) {
  const auto apply = [&](const char* op, const auto&... inputs) {
    return call_op(op, context.result.node().attributes, inputs...);
  };
  const Symbol& seed = context.dy();
  if (pass == Pass::forward) {
    const Symbol& x = context.input(0);
    const Symbol& weights = context.input(1);
    return {apply(family.input_gradient, seed, x, weights),
            apply(family.weight_gradient, seed, x, weights),
            context.needed.size() > 2 ? bias_gradient(layout, context.output(), seed) : Symbol()};
  }
  const Symbol& dy = context.input(0);
  const Symbol& x = context.input(1);
  const Symbol& weights = context.input(2);
  if (pass == Pass::input_gradient) {
    return {
        apply(family.forward, seed, weights), {}, apply(family.weight_gradient, dy, seed, weights)};
  }
  return {apply(family.forward, x, seed), apply(family.input_gradient, dy, x, seed)};
}

}  // namespace tarn::conv_plan
