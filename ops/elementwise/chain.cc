#include "ops/elementwise/chain.h"

#include <algorithm>

#include "ops/elementwise/cpu/chain_kernel.h"
#include "ops/elementwise/inspect.h"
#include "ops/elementwise/operator.h"

namespace tarn::elementwise {
namespace {

struct ChainOptions {
  Chain chain;
  Shape shape;
};

const Op& chain_op() {
  static const Op* const op = [] {
    FInplaceOption::Value pairs;
    for (int input = 0; input < Chain::most_inputs; ++input) pairs.push_back({input, 0});
    return &(new Op("Chain", "Several element-wise functions in one pass"))
                ->inputs(1, Chain::most_inputs)
                .options<ChainOptions>({})
                .set<FInferShape>([](const InferContext& context) {
                  return std::vector{context.options<ChainOptions>().shape};
                })
                .set<FInplaceOption>(pairs)
                .set<FCompute<Cpu>>([](const KernelSpec& spec) {
                  return cpu::prepare_chain(spec.options<ChainOptions>().chain,
                                            *ChainWalk::of(spec.inputs, spec.outputs[0]),
                                            spec.threads);
                });
  }();
  return *op;
}

/// A chain with the values that it reads.
struct Expression {
  /// Nothing unless the node that gives `value` can be part of a chain.
  static std::optional<Expression> behind(const Symbol& value) {
    const Node& node = value.node();
    if (node.op == &chain_op()) {
      return Expression{std::any_cast<const ChainOptions&>(node.attributes).chain, node.inputs};
    }
    const std::optional<Plan> plan = plan_behind(value);
    if (!plan || !plan->is_all(DType::float32) || value.shape().layout().is_blocked()) {
      return std::nullopt;
    }
    Expression single{{{{plan->formula, {}}}}, {}};
    for (int k = 0; k < plan->operand_count; ++k) {
      single.chain.steps[0].operands.push_back(single.read(node.inputs.data()[k]));
    }
    return single;
  }

  Chain::Operand read(const Symbol& value) {
    const auto found = std::ranges::find_if(inputs, [&](auto& input) { return input.is(value); });
    const auto index = static_cast<int>(found - inputs.begin());
    if (found == inputs.end()) inputs.push_back(value);
    return {false, index};
  }

  /// Adds the steps of `other`. Where it reads `computed`, it gets the last step so far.
  void append(const Expression& other, const Symbol& computed) {
    const auto first = static_cast<int>(chain.steps.size());
    for (Chain::Step step : other.chain.steps) {
      for (Chain::Operand& operand : step.operands) {
        if (operand.is_step) {
          operand.index += first;
        } else {
          const Symbol& value = other.inputs.data()[operand.index];
          operand = value.is(computed) ? Chain::Operand{true, first - 1} : read(value);
        }
      }
      chain.steps.push_back(std::move(step));
    }
  }

  bool runs_well(const TensorType& result) const {
    std::vector<TensorType> types;
    for (const Symbol& input : inputs) types.push_back(input.type().concrete());
    const std::optional<ChainWalk> walk = ChainWalk::of(types, result);
    return chain.steps.size() <= Chain::most_steps && walk && cpu::suits_chain(walk->plan);
  }

  Chain chain;
  std::vector<Symbol> inputs;
};

}  // namespace

std::optional<ChainWalk> ChainWalk::of(std::span<const TensorType> inputs,
                                       const TensorType& result) {
  std::vector<TensorType> kinds;
  std::vector<int> operand_of;
  for (const TensorType& input : inputs) {
    TensorType kind{Dims::filled(result.shape.size() - input.shape.size(), 1)};
    for (const std::int64_t size : input.shape) kind.shape.push_back(size);
    const auto found = std::ranges::find(kinds, kind);
    operand_of.push_back(input.size() == 1 ? -1 : static_cast<int>(found - kinds.begin()));
    if (found == kinds.end() && input.size() != 1) kinds.push_back(kind);
  }
  if (kinds.size() > max_operands) return std::nullopt;
  kinds.resize(max_operands);
  // Only the axes of this plan are used, so any function of that many operands will do.
  return ChainWalk{Plan({TernaryOp::clip}, kinds, result, Request::write), operand_of};
}

std::vector<Symbol> fuse_chain(const RewriteContext& context) {
  const TensorType type = context.result.type().concrete();
  if (!context.device.is_cpu() || type.size() == 0) return {};
  std::optional<Expression> whole = Expression::behind(context.result);
  if (!whole) return {};
  const std::vector<Symbol>& all_inputs = context.node().inputs;
  for (const Symbol& input : std::vector(whole->inputs)) {
    const auto reads = std::ranges::count_if(all_inputs, [&](auto& it) { return it.is(input); });
    if (context.readers(input) != reads || context.is_fixed(input)) continue;
    if (input.shape().sizes() != type.shape) continue;
    std::optional<Expression> longer = Expression::behind(input);
    if (!longer) continue;
    longer->append(*whole, input);
    if (longer->runs_well(type)) whole = std::move(longer);
  }
  if (whole->chain.steps.size() == 1) return {};
  return {make_node(chain_op(), ChainOptions{whole->chain, context.result.shape()}, whole->inputs)};
}

}  // namespace tarn::elementwise
