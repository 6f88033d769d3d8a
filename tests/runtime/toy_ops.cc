#include "tests/runtime/toy_ops.h"

#include <algorithm>

#include "tarn/graph/gradient.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"

namespace tarn::test {

std::atomic<int> toy_kernel_runs;

namespace {

/// A kernel that calls `element(call, i, size)` for each element of the first input.
template <class Element>
Kernel each_element(const KernelSpec& spec, Element element) {
  return {.run =
              [element, size = spec.inputs[0].size()](const KernelCall& call) {
                ++toy_kernel_runs;
                for (std::int64_t i = 0; i < size; ++i) element(call, i, size);
              },
          .name = "toy"};
}

/// Registers an operator whose one output has the first input's shape and is `value(call, i,
/// size)`.
template <class Value>
Op& add_map(Registry& registry, const char* name, Value value) {
  return registry.add(name, "")
      .set<FInferShape>([](const InferContext& context) { return std::vector{context.shape(0)}; })
      .template set<FCompute<Cpu>>(
          [value](const KernelSpec& spec) { return each_element(spec, value(spec)); });
}

float& out(const KernelCall& call, std::int64_t i) { return call.output<float>(0)[i]; }
float in(const KernelCall& call, std::size_t input, std::int64_t i) {
  return call.input<float>(input)[i];
}

void add_fill(Registry& registry, const char* name, float (*value)(const KernelSpec&)) {
  add_map(registry, name, [value](const KernelSpec& spec) {
    return [filler = value(spec)](auto& call, auto i, auto) { out(call, i) = filler; };
  }).set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{0}; });
}

void add_arithmetic(Registry& registry) {
  add_map(registry, "Scale",
          [](const KernelSpec& spec) {
            const auto factor = static_cast<float>(spec.options<ScaleOptions>().factor);
            return [factor](auto& call, auto i, auto) { out(call, i) = in(call, 0, i) * factor; };
          })
      .options<ScaleOptions>({{"factor", &ScaleOptions::factor}})
      .set<FInplaceOption>({{0, 0}})
      .set<FGradient>([](const GradientContext& context) {
        return std::vector{scale(context.dy(), context.options<ScaleOptions>().factor)};
      });
  add_map(registry, "Plus",
          [](const KernelSpec&) {
            return [](auto& call, auto i, auto) { out(call, i) = in(call, 0, i) + in(call, 1, i); };
          })
      .inputs(2)
      .set<FRole>(Role::add)
      .set<FInplaceOption>({{0, 0}, {1, 0}})
      .set<FGradient>(
          [](const GradientContext& context) { return std::vector{context.dy(), context.dy()}; });
  add_map(registry, "Reverse", [](const KernelSpec&) {
    return [](auto& call, auto i, auto size) { out(call, i) = in(call, 0, size - 1 - i); };
  });
  add_fill(registry, "Zeros", [](const KernelSpec&) { return 0.f; });
  add_fill(registry, "Ones", [](const KernelSpec&) { return 1.f; });

  registry.at("Zeros").set<FRole>(Role::zeros_like);
  registry.at("Ones").set<FRole>(Role::ones_like);
}

void add_structure(Registry& registry) {
  registry.add("Split", "")
      .set<FInferShape>(
          [](const InferContext& context) { return std::vector(2, context.shape(0)); })
      .set<FCompute<Cpu>>([](const KernelSpec& spec) {
        const std::vector requests(spec.requests.begin(), spec.requests.end());
        return each_element(spec, [requests](const KernelCall& call, auto i, auto) {
          if (requests[0] != Request::null) out(call, i) = in(call, 0, i);
          if (requests[1] != Request::null) call.output<float>(1)[i] = -in(call, 0, i);
        });
      });
  registry.add("Rows", "")
      .inputs(2)
      .set<FIsView>(true)
      .set<FValueInputs>({1})
      .set<FInferShape>([](const InferContext& context) {
        if (!context.value(1).defined() || !context.shape(0).is_known()) {
          return std::vector<Shape>{{Dim(), Dim()}};
        }
        const auto rows = static_cast<std::int64_t>(context.value(1).to_doubles()[0]);
        return std::vector<Shape>{{rows, context.shape(0).sizes().product() / rows}};
      });
}

void add_effects(Registry& registry) {
  registry.add("Positive", "")
      .set<FInferShape>([](const InferContext& context) { return std::vector{context.shape(0)}; })
      .set<FCompute<Cpu>>([](const KernelSpec& spec) {
        Kernel kernel = each_element(spec, [](const KernelCall& call, auto i, auto) {
          out(call, i) = in(call, 0, i);
          if (out(call, i) < 0) call.fail(i);
        });
        kernel.explain_failure = [](std::int64_t i) {
          return "element " + std::to_string(i) + " is negative";
        };
        return kernel;
      });
  add_map(registry, "Accumulate",
          [](const KernelSpec&) {
            return [](const KernelCall& call, auto i, auto) {
              call.state<float>(0)[i] += in(call, 1, i);
            };
          })
      .inputs(2)
      .set<FMutateInputs>({0});
}

}  // namespace

Registry& toy_registry() {
  static Registry* const registry = [] {
    auto* const filled = new Registry;
    add_arithmetic(*filled);
    add_structure(*filled);
    add_effects(*filled);
    return filled;
  }();
  return *registry;
}

Symbol toy(std::string_view op, std::vector<Symbol> inputs) {
  return make_node(toy_registry().at(op), {}, std::move(inputs));
}

Symbol scale(const Symbol& x, double factor) {
  return make_node(toy_registry().at("Scale"), ScaleOptions{factor}, {x});
}

}  // namespace tarn::test
