// The operators that set every element to one value. They broadcast the plan's constant.

#include "tarn/ops/fill.h"

#include "ops/elementwise/operator.h"
#include "ops/families.h"
#include "ops/fill/scalar_bits.h"

namespace tarn {
namespace {

using ValueOf = Scalar (*)(const Attributes&);

Op& add_fill(Registry& registry, const char* name, const char* summary, ValueOf value_of) {
  using namespace elementwise;
  const auto make_plan = [=](const KernelSpec& spec) {
    const TensorType& output = spec.outputs[0];
    Plan plan({UnaryOp::identity}, std::array{TensorType{{}, output.dtype}}, output,
              spec.requests[0]);
    plan.constant = bits_of(value_of(spec.attributes), output.dtype);
    return plan;
  };
  return add_broadcasting_op(registry, name, summary, 1, make_plan)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{0}; })
      .set<FInferType>([=](const InferContext& context) {
        // Throws if the type cannot hold the value.
        bits_of(value_of(context.attributes), context.dtype(0));
        return std::vector{context.dtype(0)};
      });
}

}  // namespace

void register_fill(Registry& registry) {
  add_fill(registry, "ZerosLike", "Zeros in the shape and type of the input",
           [](const Attributes&) { return Scalar(0); })
      .set<FRole>(Role::zeros_like);
  add_fill(registry, "OnesLike", "Ones in the shape and type of the input", [](const Attributes&) {
    return Scalar(1);
  }).set<FRole>(Role::ones_like);
  add_fill(
      registry, "FullLike", "One value in the shape and type of the input",
      [](const Attributes& attributes) { return std::any_cast<FullOptions>(attributes).value; })
      .options<FullOptions>({{"value", &FullOptions::value}});
}

}  // namespace tarn
