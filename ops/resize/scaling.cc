#include "ops/resize/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "ops/shape/lists.h"

namespace tarn::resizing {
namespace {

/// Those of channels-first, if the shape names no layout.
Dims spatial_axes(const Shape& x) {
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const char letter = x.layout().empty() ? "NCW"[std::min(axis, 2)] : x.layout()[axis].letter;
    if (letter != 'N' && letter != 'C') axes.push_back(axis);
  }
  return axes;
}

Dims default_axes(const Shape& x, std::optional<std::int64_t> count) {
  const Dims spatial = spatial_axes(x);
  if (!count && spatial.empty()) fail("{} has no spatial axes, so give the axes to scale", x);
  if (!count) return spatial;
  if (*count < 1 || *count > x.rank()) fail("got {} sizes or scales for the shape {}", *count, x);
  if (*count == spatial.size()) return spatial;
  Dims last;
  for (std::int64_t axis = x.rank() - *count; axis < x.rank(); ++axis) last.push_back(axis);
  return last;
}

std::int64_t whole_size(double size) {
  if (!(size >= 0 && size < 0x1p53)) fail("{} is not a possible size", size);
  return static_cast<std::int64_t>(size);
}

/// In float32 where that holds the size, as in ONNX Runtime: 0.7f of 30 is then 21, and not 20.
double scaled(std::int64_t size, double scale) {
  const double product = static_cast<double>(size) * static_cast<float>(scale);
  return product < 0x1p24 ? static_cast<float>(product) : product;
}

void set_scale(Scaling& scaling, double scale) {
  if (!(scale > 0 && std::isfinite(scale))) fail("a scale must be above 0, but is {}", scale);
  scaling.scale = scale;
  if (scaling.input >= 0) scaling.output = whole_size(scaled(scaling.input, scale));
}

void set_size(Scaling& scaling, double size) {
  scaling.output = whole_size(size);
  if (scaling.input == 0 && size > 0) {
    fail("axis {} is empty, so it cannot get the size {}", scaling.axis, size);
  }
  if (scaling.input == 0) scaling.scale = 1;
  if (scaling.input > 0) scaling.scale = size / static_cast<double>(scaling.input);
}

void keep_aspect_ratio(std::vector<Scaling>& scalings, AspectRatio policy) {
  const auto [least, most] = std::ranges::minmax(scalings, {}, &Scaling::scale);
  const double scale = policy == AspectRatio::not_larger ? least.scale : most.scale;
  const bool is_known = std::ranges::min(scalings, {}, &Scaling::input).input >= 0;
  for (Scaling& scaling : scalings) {
    scaling.output = is_known ? whole_size(std::round(scaled(scaling.input, scale))) : -1;
    scaling.scale = is_known ? scale : 0;
  }
}

void set_region(std::vector<Scaling>& scalings, const std::vector<double>& region) {
  if (region.size() != 2 * scalings.size() ||
      !std::ranges::all_of(region, [](double bound) { return std::isfinite(bound); })) {
    fail("the region needs a finite start and end for each of {} axes, but is ({})",
         scalings.size(), fmt::join(region, ", "));
  }
  for (std::size_t i = 0; i < scalings.size(); ++i) {
    scalings[i].region_start = region[i];
    scalings[i].region_end = region[scalings.size() + i];
  }
}

}  // namespace

Dims resized_axes(const ResizeOptions& options, const Shape& x, std::optional<std::int64_t> count) {
  if (!options.size.empty()) count = options.size.size();
  if (options.axes.empty()) return default_axes(x, count);
  if (count && *count != options.axes.size()) {
    fail("got {} sizes or scales for the axes {}", *count, options.axes);
  }
  return shapes::resolve_axes(options.axes, options.axes.size(), x.rank());
}

std::vector<Scaling> scalings_of(const ResizeOptions& options, const Shape& x, const Tensor& target,
                                 const Tensor& region) {
  const bool has_target = target.defined();
  const Dims axes =
      resized_axes(options, x, has_target ? std::optional(target.size()) : std::nullopt);
  const bool has_sizes = has_target ? is_integer(target.dtype()) : !options.size.empty();
  std::vector<double> wanted(options.size.begin(), options.size.end());
  if (has_target) wanted = target.to_doubles();
  wanted.resize(static_cast<std::size_t>(axes.size()), stored_scale(options));

  std::vector<Scaling> scalings;
  for (const double value : wanted) {
    const auto axis = static_cast<int>(axes[static_cast<int>(scalings.size())]);
    scalings.push_back({.axis = axis, .input = x[axis].size()});
    (has_sizes ? set_size : set_scale)(scalings.back(), value);
  }
  if (has_sizes && options.aspect_ratio != AspectRatio::stretch) {
    keep_aspect_ratio(scalings, options.aspect_ratio);
  }
  if (region.defined()) set_region(scalings, region.to_doubles());
  return scalings;
}

float stored_scale(const ResizeOptions& options) {
  const auto scale = static_cast<float>(options.scale);
  return scale < options.scale ? std::nextafter(scale, std::numeric_limits<float>::max()) : scale;
}

}  // namespace tarn::resizing
