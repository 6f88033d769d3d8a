// Every gradient in the registry, against central differences. A new operator needs a case here.

#include "tarn/ops/gradients.h"

#include <gmock/gmock.h>

#include "tarn/tarn.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

/// Makes the float64 inputs of a case, whose sizes the graph does not know.
struct Inputs {
  /// Away from zero, where many functions have a kink.
  Symbol operator()(const Dims& shape, bool is_positive = false) {
    const Tensor sizes = random_tensor(random, {shape, DType::float64}, 0.3, 1.7);
    values.push_back(is_positive ? sizes : sizes * sign(random_tensor(random, sizes.type())));
    return symbols.emplace_back(input("x" + std::to_string(symbols.size()),
                                      Shape(std::vector<Dim>(shape.size())), DType::float64));
  }

  Random random{1};
  std::vector<Symbol> symbols;
  std::vector<Tensor> values;
};

struct Case {
  std::string op;
  std::function<Symbol(Inputs&)> build;
  /// For a linear function that rounds to float32 on the way.
  bool is_coarse = false;
};

/// An operator by name, on inputs of the given shapes.
Case plain(const std::string& op, const std::vector<Dims>& shapes,
           const TextAttributes& attributes = {}, bool is_positive = false) {
  return {op, [=](Inputs& x) {
            std::vector<Symbol> inputs;
            for (const Dims& shape : shapes) inputs.push_back(x(shape, is_positive));
            return make_op(op, attributes, inputs);
          }};
}

/// The backward operator `op`, as the gradient of one input of `forward`.
Case backward(const std::string& op, const Case& forward, std::size_t input) {
  return {op, [=](Inputs& x) {
            const Symbol y = forward.build(x);
            return gradients({y * y}, {x.symbols[input]})[0];
          }};
}

void add_elementwise(std::vector<Case>& all) {
  for (const char* op :
       {"Abs",        "Ceil",  "CheckRange", "Cos",         "Dropout",   "Elu",      "Erf",
        "Exp",        "Floor", "Gelu",       "HardSigmoid", "HardSwish", "Identity", "LeakyRelu",
        "LogSoftmax", "Mish",  "Neg",        "Reciprocal",  "Relu",      "Round",    "Selu",
        "Sigmoid",    "Sign",  "Silu",       "Sin",         "Softmax",   "Softplus", "Tanh"}) {
    all.push_back(plain(op, {{2, 5}}));
  }
  for (const char* op :
       {"Add", "Div", "FMod", "Hypot", "Maximum", "Minimum", "Mod", "Mul", "PRelu", "Sub"}) {
    all.push_back(plain(op, {{2, 1, 4}, {3, 1}}));
  }
  all.insert(
      all.end(),
      {plain("Log", {{5}}, {}, true),
       plain("Sqrt", {{5}}, {}, true),
       plain("Pow", {{2, 3}, {3}}, {}, true),
       plain("CheckShape", {{3}, {3}}),
       {"Clip", [](Inputs& x) { return clip(x({4, 5}), x({5}) - 2, x({}, true)); }},
       {"Where", [](Inputs& x) { return where(greater(x({2, 4}), 0), x({4}), x({2, 1})); }},
       {"Cast", [](Inputs& x) { return cast(x({4}), DType::float32); }, true},
       {"RandomDropout", [](Inputs& x) { return random_dropout(x({20}), list_of(Dims{1, 2})); }},
       {"DequantizeLinear",
        [](Inputs& x) {
          return call_op("DequantizeLinear", QuantizeOptions{},
                         Tensor::from<std::int8_t>({2, 2}, {1, -2, 3, 4}),
                         cast(x({2}), DType::float32), Tensor::from<std::int8_t>({2}, {1, -1}));
        },
        true}});
}

void add_reductions(std::vector<Case>& all) {
  for (const char* op : {"ArgMax", "ArgMin"}) all.push_back(plain(op, {{5}}));
  for (const std::string kind : {"L1", "L2", "LogSumExp", "Max", "Mean", "Min", "NanProd", "NanSum",
                                 "Prod", "Sum", "SumSquare"}) {
    all.push_back(plain("Reduce" + kind, {{2, 3, 2}}, {{"axes", "(0, 2)"}}));
  }
  all.insert(all.end(),
             {plain("SumTo", {{2, 3, 2}, {3, 1}}),
              plain("DivideByCount", {{3, 1}, {3, 4}}),
              plain("FusedReduce", {{2, 3}, {3}, {2, 1}}),
              plain("FusedReduce", {{2, 3}, {3}, {2, 1}, {3}}, {{"inner", "sub"}}),
              backward("ViewAsReduced", plain("ReduceSum", {{2, 3}}, {{"axes", "(1)"}}), 0),
              plain("BroadcastLike", {{3, 1}, {2, 3, 2}}),
              plain("BroadcastTo", {{3, 1}}, {{"shape", "(2, 3, 2)"}}),
              plain("BroadcastAxis", {{3, 1}}, {{"axis", "(1)"}, {"size", "(4)"}}),
              {"Expand", [](Inputs& x) { return expand(x({3, 1}), list_of(Dims{2, 1, 4})); }}});
}

void add_shapes(std::vector<Case>& all) {
  const Case joined = plain("Concat", {{2, 1}, {2, 3}}, {{"axis", "1"}});
  all.insert(all.end(),
             {joined,
              backward("SplitLike", joined, 1),
              plain("Flatten", {{2, 3, 2}}),
              plain("Reshape", {{2, 3}}, {{"shape", "(3, -1)"}}),
              plain("ReshapeLike", {{2, 3}, {6}}),
              plain("Transpose", {{2, 3, 4}}, {{"axes", "(1, 2, 0)"}}),
              plain("ConvertLayout", {{1, 3, 2, 2}}, {{"to", "NHWC"}}),
              {"Split", [](Inputs& x) { return split(x({2, 5}), {1, 3, 1}, 1)[1]; }},
              {"Squeeze", [](Inputs& x) { return squeeze(x({2, 1}), list_of(Dims{1})); }},
              {"Unsqueeze", [](Inputs& x) { return unsqueeze(x({2}), list_of(Dims{1})); }},
              {"Slice", [](Inputs& x) { return slice(x({2, 7}), 1, 5, 0, -2); }},
              {"Tile", [](Inputs& x) { return tile(x({2, 3}), Dims{2, 3}); }},
              {"Gather", [](Inputs& x) { return gather(x({2, 4}), {3, 0, -1}, 1); }}});
  for (const PadMode mode : {PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap}) {
    all.push_back({"Pad", [=](Inputs& x) {
                     return pad(x({3, 4}), list_of(Dims{2, -1, 1, 2}), mode, x({}));
                   }});
  }
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    all.push_back(plain("Resize", {{1, 2, 3, 5}}, {{"mode", mode}, {"size", "(5, 3)"}}));
  }
}

void add_layers(std::vector<Case>& all) {
  const TextAttributes window{{"stride", "(2, 1)"}, {"pad", "(1, 0)"}, {"groups", "2"}};
  for (const Case& forward : {plain("Conv", {{2, 4, 4, 3}, {2, 2, 3, 2}, {2}}, window),
                              plain("ConvTranspose", {{2, 2, 3, 2}, {2, 2, 3, 2}, {4}}, window)}) {
    all.insert(all.end(), {forward, backward(forward.op + "BackwardInput", forward, 0),
                           backward(forward.op + "BackwardWeights", forward, 1)});
  }
  for (const Case& forward : {plain("MatMul", {{2, 1, 2, 3}, {2, 3, 2}}),
                              plain("MatMul", {{2, 3}, {4, 3}}, {{"transpose_b", "true"}})}) {
    all.insert(all.end(), {forward, backward("MatMulBackwardLeft", forward, 0),
                           backward("MatMulBackwardRight", forward, 1)});
  }
  for (const char* type : {"max", "avg", "sum", "lp"}) {
    all.push_back(plain("Pooling", {{1, 2, 5, 4}},
                        {{"pool_type", type}, {"kernel", "(3, 2)"}, {"pad", "(1, 0)"}}));
  }
  const Dims images{3, 4, 2, 2};
  all.insert(all.end(), {plain("BatchNorm", {images, {4}, {4}, {4}, {4}}, {}, true),
                         plain("BatchNormTraining", {images, {4}, {4}}),
                         plain("InstanceNorm", {images, {4}, {4}}),
                         plain("GroupNorm", {images, {4}, {4}}, {{"groups", "2"}}),
                         plain("LayerNorm", {images, {2, 2}, {2, 2}}, {{"axis", "-2"}}),
                         {"MaxUnpool",
                          [](Inputs& x) {
                            const Symbol places = Tensor::from<std::int64_t>({1, 1, 3}, {1, 2, 5});
                            return max_unpool(x({1, 1, 3}), places, {.output_size = {6}});
                          }},
                         {"CrossEntropy", [](Inputs& x) {
                            return nn::CrossEntropy{0.1, {1, 2, 3}, 1}(
                                x({2, 3, 2}), Tensor::from<std::int64_t>({2, 2}, {0, 2, 1, 2}));
                          }}});
}

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto add : {add_elementwise, add_reductions, add_shapes, add_layers}) add(all);
  return all;
}

void check(const Case& c) {
  Inputs x;
  const Symbol y = cast(c.build(x), DType::float64);
  const Graph graph({y});
  ASSERT_TRUE(std::ranges::any_of(graph.nodes(), [&](const Symbol& value) {
    return value.node().op != nullptr && value.node().op->name() == c.op;
  }));
  Executor forward(Model(x.symbols, {y}), {.optimize = false});
  const Tensor seed = random_tensor(x.random, forward.run(x.values)[0].type());
  const auto objective = [&] { return sum(forward.run(x.values)[0] * seed).to_doubles()[0]; };
  const std::vector<Tensor> slopes =
      Executor(Model(x.symbols, gradients({y}, x.symbols, {seed}))).run(x.values);

  const double step = c.is_coarse ? 0.25 : 1e-6;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    std::vector<double> expected;
    for (double& element : std::span(x.values[i].data<double>(), x.values[i].size())) {
      const double middle = std::exchange(element, element + step);
      const double above = objective();
      element = middle - step;
      expected.push_back((above - objective()) / (2 * step));
      element = middle;
    }
    EXPECT_THAT(slopes[i].to_doubles(), testing::Pointwise(testing::DoubleNear(2e-6), expected))
        << "input " << i;
  }
}

TEST(Gradients, EveryRegisteredOneMatchesFiniteDifferences) {
  const std::vector<Case> cases = all_cases();
  for (const Op* op : default_registry().all()) {
    // Its gradient is meant not to match.
    if (op->find<FGradient>() == nullptr || op->name() == "StopGradient") continue;
    SCOPED_TRACE(op->name());
    EXPECT_NE(std::ranges::count(cases, op->name(), &Case::op), 0) << "it has no case";
    for (const Case& c : cases) {
      if (c.op != op->name()) continue;
      EXPECT_NO_THROW(check(c));
    }
  }
}

}  // namespace
}  // namespace tarn::test
