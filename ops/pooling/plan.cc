#include "ops/pooling/plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "ops/per_axis.h"

namespace tarn::pooling {
namespace {

struct NamedList {
  const char* name;
  const Dims& values;
  std::int64_t least;
};

/// The lists that describe sliding windows. `kernel` is first.
std::array<NamedList, 6> sliding_lists(const PoolOptions& options) {
  return {{{"kernel", options.kernel, 1},
           {"stride", options.stride, 1},
           {"dilation", options.dilation, 1},
           {"pad", options.pad, 0},
           {"pad_begin", options.pad_begin, 0},
           {"pad_end", options.pad_end, -max_elements}}};
}

bool all_are(const Dims& values, std::int64_t wanted) {
  return std::ranges::count(values, wanted) == values.size();
}

bool pads_itself(PoolConvention convention) {
  return convention == PoolConvention::same_upper || convention == PoolConvention::same_lower;
}

void check_list(const NamedList& list, int spatial_rank) {
  if (!list.values.empty() && list.values.size() != spatial_rank) {
    fail("{} {} needs one value for each of the {} spatial axes", list.name, list.values,
         spatial_rank);
  }
  for (const std::int64_t value : list.values) {
    if (value < list.least) fail("{} {} has a value below {}", list.name, list.values, list.least);
    if (value > max_elements) fail("{} {} has a value above 2^56", list.name, list.values);
  }
}

void check_window_choice(const PoolOptions& options) {
  const int choices = !options.kernel.empty() + options.global + !options.output_size.empty();
  if (choices != 1) {
    fail("needs exactly one of kernel, global_pool and output_size, but got {}, {} and {}",
         options.kernel, options.global, options.output_size);
  }
  if (!options.pad.empty() && !(options.pad_begin.empty() && options.pad_end.empty())) {
    fail("takes either pad {}, or pad_begin {} and pad_end {}", options.pad, options.pad_begin,
         options.pad_end);
  }
  const bool slides = !options.kernel.empty();
  for (const NamedList& list : sliding_lists(options)) {
    const bool is_pad = list.least < 1;
    if (all_are(list.values, is_pad ? 0 : 1)) continue;
    if (!slides) fail("global and adaptive pooling take no {}, but got {}", list.name, list.values);
    if (is_pad && pads_itself(options.convention)) {
      fail("same_upper and same_lower work out their own padding, but got {} {}", list.name,
           list.values);
    }
  }
}

void check_value_options(const PoolOptions& options) {
  if (options.divisor_override) {
    if (options.type != PoolType::avg || *options.divisor_override == 0) {
      fail("divisor_override {} needs pool_type avg and must not be 0", *options.divisor_override);
    }
  }
  if (options.type != PoolType::lp) return;
  if (!(options.p >= 1) || std::isinf(options.p)) {
    fail("p_value must be finite and at least 1, but is {}", options.p);
  }
  if (options.lp_signed && options.p != 1 && options.p != 2 && options.p != 3) {
    fail("lp_signed needs a p_value of 1, 2 or 3, but it is {}", options.p);
  }
}

Axis adaptive_axis(std::int64_t in, std::int64_t out) {
  if (in > 0 && in % out == 0) {
    return {.in = in, .out = out, .kernel = in / out, .stride = in / out};
  }
  if (in > max_elements / out) fail("output_size {} is too large for a size of {}", out, in);
  const std::int64_t most_taps = ceil_div(in + out - std::gcd(in, out), out);
  return {.in = in, .out = out, .kernel = std::max<std::int64_t>(most_taps, 1), .adaptive = true};
}

/// Sets the output size, and the pads if the convention works them out.
void apply_convention(PoolConvention convention, Axis& axis) {
  const std::int64_t padded = axis.in + axis.pad_begin + axis.pad_end;
  const std::int64_t span = padded - axis.extent();
  switch (convention) {
    case PoolConvention::valid: axis.out = floor_div(span, axis.stride) + 1; break;
    case PoolConvention::full: axis.out = ceil_div(span, axis.stride) + 1; break;
    case PoolConvention::ceil:
      axis.out = ceil_div(span, axis.stride) + 1;
      if (axis.origin(axis.out - 1) >= axis.kept()) --axis.out;
      break;
    case PoolConvention::same: axis.out = ceil_div(padded, axis.stride); break;
    case PoolConvention::same_upper:
    case PoolConvention::same_lower: {
      axis.out = ceil_div(axis.in, axis.stride);
      const std::int64_t needed = (axis.out - 1) * axis.stride + axis.extent() - axis.in;
      const std::int64_t total = std::max<std::int64_t>(needed, 0);
      axis.pad_begin = convention == PoolConvention::same_upper ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
    }
  }
}

Axis make_axis(const PoolOptions& options, int index, std::int64_t in) {
  if (in > max_elements) fail("a spatial size of {} is above the limit of 2^56", in);
  if (options.global) return adaptive_axis(in, 1);
  if (!options.output_size.empty()) return adaptive_axis(in, options.output_size[index]);

  const std::int64_t pad = value_or(options.pad, index, 0);
  Axis axis{.in = in,
            .kernel = options.kernel[index],
            .stride = value_or(options.stride, index, 1),
            .dilation = options.kernel[index] == 1 ? 1 : value_or(options.dilation, index, 1),
            .pad_begin = value_or(options.pad_begin, index, pad),
            .pad_end = value_or(options.pad_end, index, pad)};
  if (axis.kernel - 1 > max_elements / axis.dilation) {
    fail("kernel {} with dilation {} spans more than 2^56 cells", options.kernel, options.dilation);
  }
  apply_convention(options.convention, axis);
  if (axis.out < 1) {
    fail(
        "no window fits spatial axis {} of size {}: kernel {}, stride {}, dilation {} and pads {} "
        "and {} give an output size of {} under the {} convention",
        index, in, axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end, axis.out,
        enum_names(options.convention)[static_cast<std::size_t>(options.convention)]);
  }
  return axis;
}

/// Kernels number the taps of a window, and compute the offsets of taps that lie in the padding.
void check_reach(const Geometry& geometry, const Dims& input) {
  const auto longer_side = [](const Axis& axis) {
    return static_cast<double>(std::max(axis.in, axis.out));
  };
  double taps = 1;
  auto elements = static_cast<double>(geometry.outer * geometry.inner);
  for (const Axis& axis : geometry.axes) {
    taps *= static_cast<double>(axis.kernel);
    elements *= longer_side(axis);
  }
  if (taps > max_elements) fail("a window of {:.0f} taps is above the limit of 2^56", taps);
  for (const Axis& axis : geometry.axes) {
    const std::int64_t padded = axis.pad_begin + axis.origin(axis.out - 1) + axis.extent();
    if (elements / longer_side(axis) * static_cast<double>(padded) > max_elements) {
      fail("windows that reach over {} cells would pad the input {} to more than 2^56 elements",
           padded, input);
    }
  }
}

}  // namespace

bool keeps_spatial_axes_together(const Layout& layout) {
  const int width = layout.axis_of('W');
  const int rank = layout.spatial_rank();
  return (rank < 2 || layout.axis_of('H') == width - 1) &&
         (rank < 3 || layout.axis_of('D') == width - 2);
}

int first_spatial_axis(const Layout& layout) {
  if (!keeps_spatial_axes_together(layout)) {
    fail("layout {} does not keep its spatial axes together and in order", layout);
  }
  return layout.axis_of('W') - layout.spatial_rank() + 1;
}

Layout layout_of(const Layout& option, const Shape& input) {
  const Layout& own = input.layout();
  if (!own.empty()) {
    if (!option.empty() && option != own) fail("layout is {}, but the input is {}", option, input);
    return own;
  }
  if (option.empty()) {
    if (input.rank() < 3 || input.rank() > 5) {
      fail("needs an input of N, C and 1 to 3 spatial axes, but got {}", input);
    }
    return Layout::channels_first(input.rank() - 2);
  }
  if (input.has_rank() && input.rank() != option.rank()) {
    fail("layout {} has {} axes, but the input is {}", option, option.rank(), input);
  }
  return option;
}

Shape output_shape(const PoolOptions& options, const Shape& input) {
  check_window_choice(options);
  check_value_options(options);
  if (!input.has_rank() && options.layout.empty()) {
    if (options.global) return input;
    const int implied_rank = 2 + std::max(options.kernel.size(), options.output_size.size());
    return output_shape(options, Shape(std::vector<Dim>(static_cast<std::size_t>(implied_rank))));
  }

  const Layout layout = layout_of(options.layout, input);
  if (layout.is_blocked() && input.is_known()) layout.logical_shape(input.sizes());
  const int rank = layout.spatial_rank();
  for (const NamedList& list : sliding_lists(options)) check_list(list, rank);
  check_list({"output_size", options.output_size, 1}, rank);

  Shape output = options.layout.empty() ? input : input.with_layout(layout);
  const int first = first_spatial_axis(layout);
  for (int i = 0; i < rank; ++i) {
    Dim& dim = output[first + i];
    if (dim.is_known()) {
      dim = make_axis(options, i, dim.size()).out;
    } else {
      dim = options.kernel.empty() ? Dim(value_or(options.output_size, i, 1)) : Dim();
    }
  }
  return output;
}

ChannelMap make_channel_map(const Layout& layout, const Dims& shape) {
  const Dims logical = layout.logical_shape(shape);
  ChannelMap map{.parts = {}, .batch = logical[0], .channels = logical[1]};
  ChannelMap::Part* part = map.parts;
  for (int i = 0; i < layout.rank(); ++i) {
    const auto [letter, block] = layout[i];
    if (letter != 'N' && letter != 'C') continue;
    const std::int64_t step = block > 0 ? 1 : layout.block_of(letter);
    *part++ = {shape[i], letter == 'N' ? step : 0, letter == 'C' ? step : 0};
  }
  return map;
}

Geometry make_geometry(const PoolOptions& options, const TensorType& input) {
  const Layout layout = layout_of(options.layout, Shape(input.shape, input.layout));
  const int rank = layout.spatial_rank();
  const int first = first_spatial_axis(layout);
  const bool is_plain_sum = options.type == PoolType::lp && options.lp_signed && options.p == 1;
  Geometry geometry{.type = is_plain_sum ? PoolType::sum : options.type,
                    .dtype = input.dtype,
                    .outer = input.shape.slice(0, first).product(),
                    .inner = input.shape.slice(first + rank, layout.rank()).product(),
                    .axes = {},
                    .channel_map = make_channel_map(layout, input.shape),
                    .count_include_pad = options.count_include_pad,
                    .divisor_override = options.divisor_override.value_or(0),
                    .p = options.p,
                    .has_signed_cubes = options.lp_signed && options.p == 3,
                    .column_major_indices = options.column_major_indices};
  for (int i = 0; i < rank; ++i) {
    geometry.axes[3 - rank + i] = make_axis(options, i, input.shape[first + i]);
  }
  check_reach(geometry, input.shape);
  return geometry;
}

bool is_written(const KernelSpec& spec, Output output) {
  if (output >= spec.requests.size()) return false;
  if (spec.requests[output] == Request::add) fail("cannot add to its indices or its workspace");
  return spec.requests[output] == Request::write;
}

}  // namespace tarn::pooling
