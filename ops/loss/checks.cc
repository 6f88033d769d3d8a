// The operators that pass a value on as it is: CheckRange, CheckShape and StopGradient.

#include "ops/loss/checks.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/fail.h"
#include "ops/families.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/loss.h"

namespace tarn {
namespace losses {

RangePlan::RangePlan(const KernelSpec& spec)
    : least(spec.options<CheckRangeOptions>().least),
      most(spec.options<CheckRangeOptions>().most),
      size(spec.inputs[0].size()),
      adds(spec.requests[0] == Request::add) {}

Kernel range_kernel(const KernelSpec& spec, std::function<void(const KernelCall&)> run) {
  const auto explain = [options = spec.options<CheckRangeOptions>()](std::int64_t bits) {
    const auto value = std::bit_cast<double>(bits);
    if (!std::isfinite(value)) {
      return fmt::format("{} is not finite: it is {}", options.what,
                         std::isnan(value) ? "NaN" : fmt::to_string(value));
    }
    return fmt::format("{} is {:.9g}, but must be from {:.9g} to {:.9g}", options.what, value,
                       options.least, options.most);
  };
  return {.run = std::move(run), .name = "check", .explain_failure = explain};
}

namespace {

template <class T>
void check_on_cpu(const RangePlan& plan, const KernelCall& call) {
  const T* const x = call.input<T>(0);
  T* const y = call.output<T>(0);
  for (std::int64_t i = 0; i < plan.size; ++i) {
    const auto value = static_cast<double>(x[i]);
    if (!plan.holds(value)) return call.fail(std::bit_cast<std::int64_t>(value));
    y[i] = plan.adds ? T(y[i] + x[i]) : x[i];
  }
}

Kernel prepare_check(const KernelSpec& spec) {
  const auto check = visit_checked(spec.inputs[0].dtype,
                                   []<class T>(std::type_identity<T>) { return check_on_cpu<T>; });
  return range_kernel(spec, std::bind_front(check, RangePlan(spec)));
}

std::vector<Shape> same_shape(const InferContext& context) { return {context.shape(0)}; }
std::vector<Symbol> same_gradient(const GradientContext& context) { return {context.dy()}; }

std::vector<Arranged> in_same_layout(const LayoutContext& context) {
  return context.throughout(context.present(0).order, context.node().attributes);
}

std::vector<Shape> infer_checked_shape(const InferContext& context) {
  if (!context.shape(0).may_equal(context.shape(1))) {
    fail("{} must be {}, not {}", context.options<CheckShapeOptions>().what, context.shape(1),
         context.shape(0));
  }
  return same_shape(context);
}

}  // namespace
}  // namespace losses

void register_checks(Registry& registry) {
  using namespace losses;
  registry.add("CheckRange", "The input, or an error if an element is outside a range")
      .dtypes(std::array{DType::float32, DType::float64, DType::float16, DType::bfloat16,
                         DType::int32, DType::int64})
      .options<CheckRangeOptions>({{"what", &CheckRangeOptions::what},
                                   {"least", &CheckRangeOptions::least},
                                   {"most", &CheckRangeOptions::most}})
      .set<FInferShape>(same_shape)
      .set<FCorrectLayout>(in_same_layout)
      .set<FGradient>(same_gradient)
      .set<FInplaceOption>({{0, 0}})
      .set<FCompute<Cpu>>(prepare_check);

  registry.add("CheckShape", "The first input, or an error if the second has another shape")
      .inputs(2)
      .options<CheckShapeOptions>({{"what", &CheckShapeOptions::what}})
      .set<FIsView>(true)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; })
      .set<FInferShape>(infer_checked_shape)
      .set<FGradient>(same_gradient);

  registry.add("StopGradient", "The input, through which no gradient flows")
      .set<FIsView>(true)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>(same_shape)
      .set<FGradient>([](const GradientContext&) { return std::vector<Symbol>(); });
}

}  // namespace tarn
