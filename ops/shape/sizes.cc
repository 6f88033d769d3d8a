// Shape, Size and Range. Their results are known once the shapes are, so a graph folds them.

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/add_request.h"
#include "ops/shape/operators.h"
#include "ops/shape/sizes.h"
#include "tarn/core/backend.h"
#include "tarn/graph/inference.h"
#include "tarn/ops/unary.h"

namespace tarn::shapes {
namespace {

/// Gives kernels for all devices to an operator whose result is known in the prepare phase.
Op& copy_known_result(Op& op, Tensor (*result_of)(const KernelSpec&)) {
  const PrepareFunction prepare = adding_through_scratch([=](const KernelSpec& spec) {
    const Tensor result = result_of(spec).to(spec.device);
    const auto run = [result, backend = &Backend::of(spec.device)](const KernelCall& call) {
      backend->copy(call.outputs[0], result.raw_data(), result.bytes(), call.stream);
    };
    return Kernel{.run = run, .name = "known", .held_bytes = result.bytes()};
  });
  return op.set<FCompute<Cpu>>(prepare).set<FCompute<Gpu>>(prepare);
}

Op& add_measure(Registry& registry, const char* name, const char* summary,
                Tensor (*result_of)(const KernelSpec&)) {
  return copy_known_result(registry.add(name, summary), result_of)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{0}; })
      .set<FInferType>([](const InferContext&) { return std::vector{DType::int64}; });
}

std::vector<Shape> infer_shape_of(const InferContext& context) {
  const Shape& x = context.shape(0);
  const auto [first, last] = measured_axes(context.options<ShapeOptions>(), x.rank());
  return {Shape{x.has_rank() ? Dim(last - first) : Dim()}};
}

Tensor sizes_of(const KernelSpec& spec) {
  const Dims& x = spec.inputs[0].shape;
  const auto [first, last] = measured_axes(spec.options<ShapeOptions>(), x.size());
  return list_of(x.slice(first, last));
}

constexpr std::array range_dtypes{DType::float32, DType::float64, DType::float16, DType::bfloat16,
                                  DType::int16,   DType::int32,   DType::int64};

template <class T>
T number_of(const Tensor& scalar) {
  return *cast(scalar, dtype_of<T>).template data<T>();
}

/// Exact for integers, which a double may not hold.
std::int64_t range_length(std::span<const Tensor> values) {
  const auto start = number_of<double>(values[0]);
  const auto limit = number_of<double>(values[1]);
  const auto step = number_of<double>(values[2]);
  if (step == 0) fail("the step cannot be 0");
  const double length = std::ceil((limit - start) / step);
  if (!(length < 0x1p56)) fail("cannot count from {} to {} in steps of {}", start, limit, step);
  if (is_floating(values[0].dtype())) return static_cast<std::int64_t>(std::max(length, 0.0));

  const auto exact = [&](std::size_t i) {
    return static_cast<__int128_t>(number_of<std::int64_t>(values[i])) * (step < 0 ? -1 : 1);
  };
  return static_cast<std::int64_t>(max_of<__int128_t>(ceil_div(exact(1) - exact(0), exact(2)), 0));
}

std::vector<Shape> infer_range(const InferContext& context) {
  for (const auto& [shape, dtype] : context.inputs) {
    if (dtype != context.dtype(0) || (shape.is_known() && shape.sizes().product() != 1)) {
      fail("takes three {} scalars, but got {} {}", context.dtype(0), dtype, shape);
    }
  }
  const bool is_known = std::ranges::all_of(context.values, &Tensor::defined);
  return {Shape{is_known ? Dim(range_length(context.values)) : Dim()}};
}

/// Integers are counted as uint64, which wraps where a product alone would overflow.
template <class T>
Tensor count_as(const KernelSpec& spec) {
  const Tensor numbers = Tensor::empty(spec.outputs[0].shape, dtype_of<T>);
  const auto start = number_of<T>(spec.values[0]);
  const auto step = number_of<T>(spec.values[2]);
  std::generate_n(numbers.data<T>(), numbers.size(),
                  [&, i = T{0}]() mutable { return start + i++ * step; });
  return cast(numbers, spec.outputs[0].dtype);
}

}  // namespace

std::pair<int, int> measured_axes(const ShapeOptions& options, int rank) {
  const auto place = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return {place(options.start), std::max(place(options.start), place(options.end))};
}

void register_sizes(Registry& registry) {
  add_measure(registry, "Shape", "The input's sizes", sizes_of)
      .options<ShapeOptions>({{"start", &ShapeOptions::start}, {"end", &ShapeOptions::end}})
      .set<FInferShape>(infer_shape_of);

  add_measure(registry, "Size", "How many elements the input has", [](const KernelSpec& spec) {
    return Tensor::scalar(spec.inputs[0].size());
  }).set<FInferShape>([](const InferContext&) { return std::vector{Shape()}; });

  copy_known_result(registry.add("Range", "Evenly spaced numbers, from (start, limit, step)"),
                    [](const KernelSpec& spec) {
                      return is_floating(spec.outputs[0].dtype) ? count_as<double>(spec)
                                                                : count_as<std::uint64_t>(spec);
                    })
      .inputs(3)
      .dtypes(range_dtypes)
      .set<FValueInputs>({0, 1, 2})
      .set<FInferShape>(infer_range);
}

}  // namespace tarn::shapes
