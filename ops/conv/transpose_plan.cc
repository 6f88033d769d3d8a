#include "ops/conv/transpose_plan.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/conv/plan.h"
#include "ops/per_axis.h"
#include "ops/pooling/plan.h"
#include "tarn/core/limits.h"

namespace tarn::conv_plan {
namespace {

bool works_out_pads(const ConvTransposeOptions& options) {
  return !options.output_size.empty() || options.convention != PoolConvention::valid;
}

void check_options(const ConvTransposeOptions& options, int spatial_rank) {
  const auto check = [&](const char* name, const Dims& values, std::int64_t least) {
    const auto is_bad = [&](std::int64_t value) { return value < least || value > max_elements; };
    if ((!values.empty() && values.size() != spatial_rank) || std::ranges::any_of(values, is_bad)) {
      fail("{} {} needs a value from {} to 2^56 for each of the {} spatial axes", name, values,
           least, spatial_rank);
    }
  };
  check("kernel", options.kernel, 1);
  check("stride", options.stride, 1);
  check("dilation", options.dilation, 1);
  check("output_padding", options.output_padding, 0);
  check("output_size", options.output_size, 1);
  for (const Dims& pads : {options.pad, options.pad_begin, options.pad_end}) {
    check("pad", pads, 0);
    if (works_out_pads(options) && std::ranges::count(pads, 0) != pads.size()) {
      fail("output_size, same_upper and same_lower work out their own padding, but got {}", pads);
    }
  }
  if (!options.pad.empty() && !(options.pad_begin.empty() && options.pad_end.empty())) {
    fail("takes either pad {}, or pad_begin {} and pad_end {}", options.pad, options.pad_begin,
         options.pad_end);
  }
  using enum PoolConvention;
  if (const PoolConvention given = options.convention;
      given != valid && given != same_upper && given != same_lower) {
    fail("the convention must be valid, same_upper or same_lower, but is {}",
         TextCodec<PoolConvention>::print(given));
  }
}

/// The adjoint's windows along one axis: its `in` is the size of the result.
pooling::Axis adjoint_axis(const ConvTransposeOptions& options, int index, std::int64_t in,
                           std::int64_t kernel) {
  pooling::Axis axis{.out = in,
                     .kernel = kernel,
                     .stride = value_or(options.stride, index, 1),
                     .dilation = value_or(options.dilation, index, 1)};
  if (in < 1 || in > max_elements / axis.stride || kernel < 1 ||
      kernel > max_elements / axis.dilation) {
    fail("size {} at stride {}, and kernel {} at dilation {}, must each span 1 to 2^56 cells", in,
         axis.stride, kernel, axis.dilation);
  }
  const std::int64_t extra = value_or(options.output_padding, index, 0);
  if (extra >= std::max(axis.stride, axis.dilation)) {
    fail("output_padding {} must be below the stride {} or the dilation {}", extra, axis.stride,
         axis.dilation);
  }
  const std::int64_t covered = (in - 1) * axis.stride + axis.extent();
  if (works_out_pads(options)) {
    axis.in = value_or(options.output_size, index, std::min(in * axis.stride, covered + extra));
    const std::int64_t cut = std::max<std::int64_t>(covered + extra - axis.in, 0);
    axis.pad_begin = options.convention == PoolConvention::same_upper ? cut / 2 : cut - cut / 2;
  } else {
    const std::int64_t pad = value_or(options.pad, index, 0);
    axis.pad_begin = value_or(options.pad_begin, index, pad);
    axis.in = covered + extra - axis.pad_begin - value_or(options.pad_end, index, pad);
    if (axis.in < 1) fail("the pads leave {} cells of spatial axis {}", axis.in, index);
  }
  axis.pad_end = covered - axis.pad_begin - axis.in;
  return axis;
}

/// The result's channels.
Dim checked_channels(std::int64_t groups, const Dim& given, const Shape& weights) {
  if (!Shape{given}.may_equal({weights[0]})) {
    fail("the input has {} channel(s), but the weights {} are for {}", given, weights, weights[0]);
  }
  if (weights[0].is_known() && weights[0].size() % groups != 0) {
    fail("groups {} must divide the first axis of the weights {}", groups, weights);
  }
  return weights[1].is_known() ? Dim(Dims{weights[1].size(), groups}.product()) : Dim();
}

Shape transposed_shape(const ConvTransposeOptions& options, const Shape& x, const Shape& weights) {
  const int rank = x.rank() - 2;
  const Layout layout = layout_of({.layout = options.layout}, x);
  check_options(options, rank);
  Shape output = options.layout.empty() ? x : x.with_layout(layout);
  Dim& channels = output[layout.axis_of('C')];
  channels = checked_channels(options.groups, channels, weights);
  for (int i = 0; i < rank; ++i) {
    const std::int64_t kernel = value_or(options.kernel, i, weights[i + 2].size());
    if (weights[i + 2].is_known() && weights[i + 2].size() != kernel) {
      fail("kernel {} does not match the weights {}", options.kernel, weights);
    }
    Dim& size = output[pooling::first_spatial_axis(layout) + i];
    if (size.is_known() && kernel >= 0) {
      size = adjoint_axis(options, i, size.size(), kernel).in;
    } else {
      size = options.output_size.empty() ? Dim() : Dim(options.output_size[i]);
    }
  }
  return output;
}

}  // namespace

ValueType transposed_output_type(const ConvTransposeOptions& options,
                                 std::span<const ValueType> operands) {
  const std::optional<OperandShapes> shapes = checked_operands(operands, options.groups);
  if (!shapes) return operands[0];
  const Shape output = transposed_shape(options, shapes->x, shapes->weights);
  check_bias(operands, output[pooling::layout_of(options.layout, output).axis_of('C')]);
  return {output, operands[0].dtype};
}

ConvOptions adjoint_options(const ConvTransposeOptions& options, const Shape& x,
                            const Shape& weights) {
  const Layout layout = pooling::layout_of(options.layout, x);
  ConvOptions adjoint{.stride = options.stride,
                      .dilation = options.dilation,
                      .groups = options.groups,
                      .layout = layout.axis_of('C') == 1 ? Layout() : layout};
  const int first = pooling::first_spatial_axis(layout);
  for (int i = 0; i < x.rank() - 2; ++i) {
    const pooling::Axis axis = adjoint_axis(options, i, x[first + i].size(), weights[i + 2].size());
    adjoint.pad_begin.push_back(axis.pad_begin);
    adjoint.pad_end.push_back(axis.pad_end);
  }
  return adjoint;
}

}  // namespace tarn::conv_plan
