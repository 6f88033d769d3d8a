#include "ops/resize/plan.h"

#include <algorithm>

#include "core/cast_value.h"
#include "ops/fill/scalar_bits.h"

namespace tarn::resizing {
namespace {

/// A scale such as 1.01 may keep an axis's size. ONNX Runtime then still resamples it, unless it
/// antialiases or the whole shape stays.
bool changes_nothing(const ResizeOptions& options, const Scaling& scaling, bool keeps_shape) {
  return scaling.input == scaling.output && scaling.region_start == 0 && scaling.region_end == 1 &&
         (scaling.scale == 1 || options.antialias || keeps_shape);
}

std::uint64_t fill_bits(const ResizeOptions& options, DType dtype) {
  const double value = options.extrapolation_value;
  if (options.coordinates != ResizeCoordinates::tf_crop_and_resize || value == 0) return 0;
  return is_floating(dtype) ? bits_of(value, dtype)
                            : bits_of(cast_value<std::int64_t>(value), dtype);
}

Tensor value_or_none(const KernelSpec& spec, std::size_t index) {
  return index < spec.values.size() ? spec.values[index] : Tensor();
}

}  // namespace

Plan make_plan(Direction direction, const KernelSpec& spec) {
  const auto& options = spec.options<ResizeOptions>();
  const bool is_forward = direction == Direction::forward;
  const std::size_t x_input = is_forward ? 0 : 1;
  const TensorType& x = spec.inputs[x_input];
  Plan plan{.dtype = x.dtype, .copies = is_forward && options.mode == Interpolation::nearest};
  if (spec.inputs[0].size() == 0) {
    // The gradient of an empty result is zero.
    plan.axes = {{.taps = {.starts = {0, 0}}}};
    plan.inner = x.size();
    return plan;
  }
  if (is_forward) plan.fill = fill_bits(options, x.dtype);
  const bool keeps_shape = spec.inputs[0].shape == spec.outputs[0].shape;
  const std::vector<Scaling> scalings =
      scalings_of(options, {x.shape, x.layout}, value_or_none(spec, x_input + 1),
                  value_or_none(spec, x_input + 2));
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    const auto scaling = std::ranges::find(scalings, axis, &Scaling::axis);
    if (scaling == scalings.end() || changes_nothing(options, *scaling, keeps_shape)) {
      plan.inner *= x.shape[axis];
      continue;
    }
    Taps taps = taps_for(options, *scaling);
    plan.axes.push_back({plan.inner, is_forward ? std::move(taps) : transposed(taps)});
    plan.inner = 1;
  }
  if (plan.axes.empty()) plan.axes = {{.taps = identity_taps(1)}};
  return plan;
}

Tensor weights_for(const Plan& plan, const std::vector<double>& weights) {
  const Dims shape{std::ssize(weights)};
  if (plan.compute() == DType::float64) return Tensor::from(shape, weights);
  return Tensor::from(shape, std::vector<float>(weights.begin(), weights.end()));
}

}  // namespace tarn::resizing
