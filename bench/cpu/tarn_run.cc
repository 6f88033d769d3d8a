#include "bench/cpu/tarn_run.h"

#include <algorithm>
#include <cctype>
#include <memory>
#include <set>

#include "bench/cpu/data.h"
#include "core/fail.h"
#include "graph/input_use.h"
#include "ops/pooling/plan.h"
#include "tarn/tarn.h"

namespace tarn::bench {
namespace {

std::string capitalised(std::string name) {
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

Symbol compute(const Operation& operation, const std::vector<Symbol>& operands) {
  if (const auto* reduce = std::get_if<Reduce>(&operation)) {
    return make_op("Reduce" + capitalised(reduce->op), {{"axes", to_string(reduce->axes)}},
                   operands);
  }
  if (const auto* broadcast = std::get_if<Broadcast>(&operation)) {
    return make_op(capitalised(broadcast->op), {}, operands);
  }
  return pool(operands[0], std::get<Pooling>(operation).options);
}

/// A model's inputs, with their values.
struct Feed {
  Symbol add(const Tensor& value) {
    values.push_back(value);
    return symbols.emplace_back(input(fmt::format("input_{}", symbols.size()),
                                      {value.shape(), value.layout()}, value.dtype()));
  }

  std::vector<Symbol> symbols;
  std::vector<Tensor> values;
};

/// Rebuilds the gradients so that what they read of the node `forward` is computed once, here, and
/// fed in. That leaves the backward pass alone to be timed.
std::vector<Symbol> without_forward_pass(const Symbol& forward, std::vector<Symbol> gradients,
                                         Feed& feed) {
  const Graph graph(gradients);
  std::vector<Symbol> replacements(graph.value_count());
  const auto replace = [&](Symbol& value) {
    Symbol& replacement = replacements[graph.id(value)];
    if (!replacement.defined() && &value.node() == &forward.node()) {
      replacement = feed.add(Executor(Model(feed.symbols, {value})).run(feed.values)[0]);
    }
    if (replacement.defined()) value = replacement;
  };
  for (const Symbol& first : graph.nodes()) {
    const Node& node = first.node();
    if (node.kind != Node::Kind::op || &node == &forward.node()) continue;
    std::vector<Symbol> inputs = node.inputs;
    std::ranges::for_each(inputs, replace);
    const Symbol rebuilt = make_node(*node.op, node.attributes, inputs);
    for (int i = 0; i < std::ssize(node.outputs); ++i) {
      replacements[graph.id(first.sibling(i))] = rebuilt.sibling(i);
    }
  }
  std::ranges::for_each(gradients, replace);
  return gradients;
}

/// Leaves out the inputs of which only the shape matters.
std::vector<Tensor> inputs_read(const Model& model, const Feed& feed) {
  std::set<const Node*> read;
  for (const Symbol& output : model.outputs()) read.insert(&output.node());
  for (const Symbol& first : model.graph().nodes()) {
    const std::vector<InputUse> uses = input_uses(first.node());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (reaches_kernel(uses[i])) read.insert(&first.node().inputs[i].node());
    }
  }
  std::vector<Tensor> values;
  for (std::size_t i = 0; i < feed.symbols.size(); ++i) {
    if (read.contains(&feed.symbols[i].node())) values.push_back(feed.values[i]);
  }
  return values;
}

/// Also draws the output's gradient, if the pass needs it.
std::vector<Symbol> outputs_of_pass(Workload& workload, Feed& feed) {
  const Task& task = workload.task;
  const Symbol y = compute(task.operation, feed.symbols);
  if (task.pass == Pass::forward) return {y};
  if (task.pass == Pass::training) return {y, y.sibling(pooling::workspace_output)};

  std::vector<Symbol> wanted;
  for (const int operand : differentiated_operands(task.operation)) {
    wanted.push_back(feed.symbols.data()[operand]);
  }
  workload.dy = random_tensor(y.type().concrete(), workload.operands.size());
  // PyTorch sums 16-bit gradients in 16 bits. Its result can be compared only if those sums are
  // exact.
  if (size_of(y.dtype()) == 2) workload.dy = sign(workload.dy);
  return without_forward_pass(y, gradients({y}, wanted, {feed.add(workload.dy)}), feed);
}

Contender run_eagerly(const Workload& workload) {
  const auto result = std::make_shared<Tensor>();
  const PoolOptions options = std::get<Pooling>(workload.task.operation).options;
  return {"Tarn", "eager", timed([=, x = workload.operands[0]] { *result = pool(x, options); }),
          [=] { return std::vector{*result}; }};
}

Contender run_in_executor(Executor executor, const Feed& feed, std::span<const TensorType> types) {
  std::vector<Tensor> outputs;
  for (const TensorType& type : types) outputs.push_back(poisoned_tensor(type));
  const auto shared = std::make_shared<Executor>(std::move(executor));
  return {"Tarn", "executor",
          timed([shared, inputs = feed.values, outputs] { shared->run_into(inputs, outputs); }),
          [outputs] { return outputs; }};
}

}  // namespace

TarnRun::TarnRun(const Task& task) : workload{task, {}} {
  Feed feed;
  for (const TensorType& type : operand_types(task)) {
    feed.add(random_tensor(type, feed.values.size()));
  }
  workload.operands = feed.values;
  const std::vector<Symbol> outputs = outputs_of_pass(workload, feed);
  const Model model(feed.symbols, outputs);
  Executor executor(model, {.threads = task.threads});

  reads = inputs_read(model, feed);
  writes = executor.prepare_for(feed.values).outputs;
  workload.result_types = writes;
  // Every library has its own form of workspace.
  if (task.pass == Pass::training) workload.result_types.pop_back();
  contender =
      task.eager ? run_eagerly(workload) : run_in_executor(std::move(executor), feed, writes);
}

}  // namespace tarn::bench
