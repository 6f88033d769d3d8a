#include "ops/elementwise/inspect.h"

#include <array>

#include "graph/input_use.h"
#include "graph/launch.h"

namespace tarn::elementwise {

std::optional<Plan> plan_behind(const Symbol& value) {
  const Node& node = value.node();
  const auto* const make_plan = node.op != nullptr ? node.op->find<FPlan>() : nullptr;
  if (make_plan == nullptr || input_uses(node)[0] != InputUse::data) return std::nullopt;
  return (*make_plan)(BoundSpec(node).with(std::array{Request::write}, {}));
}

bool computes(const Symbol& value, Function function) {
  const std::optional<Plan> plan = plan_behind(value);
  return plan && plan->formula.function == function;
}

std::optional<double> fixed_number(const RewriteContext& context, const Symbol& value) {
  if (value.type().concrete().size() != 1 || !context.is_fixed(value)) return std::nullopt;
  return context.constant(value).to_doubles()[0];
}

}  // namespace tarn::elementwise
