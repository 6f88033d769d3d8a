#include "tarn/ops/resize.h"

#include <cmath>

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "ops/resize/taps.h"
#include "ops/shape/foresight.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// Before opset 13, an input was left out by giving an empty tensor.
Symbol read_list(OnnxNode& node, int index) {
  const Symbol list = node.optional_input(index, OnnxRole::constant);
  const bool is_empty =
      list.defined() && list.shape().is_known() && list.shape().sizes().product() == 0;
  return is_empty || !list.defined() ? Symbol() : shapes::foreseen(list);
}

/// Without axes, ONNX's lists must cover them all, where Tarn would take the last ones.
Dims all_axes(const Symbol& x) { return AxisOrder::plain(x.shape().rank()).axes(); }

Symbol scales_of(const std::vector<double>& scales) {
  return Tensor::from({std::ssize(scales)}, std::vector<float>(scales.begin(), scales.end()));
}

/// Upsample, and the first version of Resize, which can also shrink.
Symbol load_old(OnnxNode& node, ResizeRounding rounding) {
  const Symbol x = node.input(0);
  const bool is_bilinear = node.find<std::string>("mode") == "bilinear";
  const ResizeOptions options{.mode = is_bilinear
                                          ? Interpolation::linear
                                          : read_choice(node, "mode", Interpolation::nearest),
                              .axes = all_axes(x),
                              .coordinates = ResizeCoordinates::asymmetric,
                              .rounding = rounding};
  if (node.opset() >= 9) return resize_to(x, node.input(1, OnnxRole::constant), options);
  if (node.opset() >= 7) {
    return resize_to(x, scales_of(node.get<std::vector<double>>("scales")), options);
  }
  return resize_to(
      x, scales_of({1, 1, node.get<double>("height_scale"), node.get<double>("width_scale")}),
      options);
}

ResizeOptions read_resize_options(OnnxNode& node) {
  ResizeOptions options{
      .mode = read_choice(node, "mode", Interpolation::nearest),
      .axes = all_axes(node.input(0)),
      .coordinates =
          read_choice(node, "coordinate_transformation_mode", ResizeCoordinates::half_pixel),
      .rounding = read_choice(node, "nearest_mode", ResizeRounding::round_prefer_floor),
      .exclude_outside = node.get("exclude_outside", false),
      .cubic_coefficient = node.get("cubic_coeff_a", -0.75),
      .extrapolation_value = node.get("extrapolation_value", 0.0)};
  if (node.opset() >= 18) {
    options.axes = node.get("axes", options.axes);
    options.aspect_ratio = read_choice(node, "keep_aspect_ratio_policy", AspectRatio::stretch);
    options.antialias = node.get("antialias", false);
  }
  return options;
}

/// PyTorch computes sizes for all axes, and copies the first two from x. Leaving those out lets the
/// result keep its batch's name and its channels before bind.
Symbol resize_to_sizes(const Symbol& x, const Symbol& sizes, ResizeOptions options) {
  const std::vector<shapes::Entry> entries = shapes::foreseen_entries(sizes);
  const int rank = x.shape().rank();
  if (options.aspect_ratio != AspectRatio::stretch || options.axes != all_axes(x) ||
      std::ssize(entries) != rank) {
    return resize_to(x, sizes, options);
  }
  const auto stays = [&](int axis) {
    const shapes::Entry& entry = entries.data()[axis];
    return entry.number ? x.shape()[axis].is_known() && *entry.number == x.shape()[axis].size()
                        : entry.measured.is(x) && entry.axis == axis;
  };
  int first = 0;
  while (first + 1 < rank && stays(first)) ++first;
  if (first == 0 || sizes.node().constant.defined()) return resize_to(x, sizes, options);
  options.axes = options.axes.slice(first, rank);
  for (const shapes::Entry& entry : std::span(entries).subspan(static_cast<std::size_t>(first))) {
    if (entry.number) options.size.push_back(*entry.number);
  }
  if (options.size.size() == options.axes.size()) return resize(x, options.size, options);
  options.size = {};
  return resize_to(x, slice(sizes, 0, first, rank), options);
}

Symbol load_resize(OnnxNode& node) {
  if (node.opset() < 11) return load_old(node, ResizeRounding::ceil_if_shrinking);
  const ResizeOptions options = read_resize_options(node);
  const Symbol region = read_list(node, 1);
  const Symbol scales = read_list(node, 2);
  const Symbol sizes = read_list(node, 3);
  // Scales of unknown length may still turn out to be empty.
  if (sizes.defined() ? scales.defined() && scales.shape().is_known() : !scales.defined()) {
    fail("needs either scales or sizes");
  }
  const Symbol x = node.input(0);
  if (region.defined() && options.coordinates == ResizeCoordinates::tf_crop_and_resize) {
    return crop_and_resize(x, sizes.defined() ? sizes : scales, region, options);
  }
  return sizes.defined() ? resize_to_sizes(x, sizes, options) : resize_to(x, scales, options);
}

/// Empty for all of them, in order, since some runtimes do not know the attribute.
Dims axes_to_save(const OnnxWriter& out) {
  const auto& options = out.options<ResizeOptions>();
  const Shape& x = out.source(0).shape();
  std::optional<std::int64_t> count;
  if (out.input_count() > 1 && out.source(1).shape().is_known()) {
    count = out.source(1).shape()[0].size();
  }
  if (!x.has_rank() || (out.input_count() > 1 && !count)) {
    if (options.axes.empty() && out.input_count() == 1) {
      fail("it needs axes, because the rank of its input is unknown");
    }
    return options.axes;
  }
  const Dims axes = resizing::resized_axes(options, x, count);
  return axes == all_axes(out.source(0)) ? Dims() : axes;
}

/// ONNX's checker finds 0.7f of 30 to be 20, where runtimes give 21.
bool falls_short(const resizing::Scaling& axis) {
  return axis.input > 0 && static_cast<double>(axis.input) * static_cast<float>(axis.scale) <
                               static_cast<double>(axis.output);
}

/// Of a node whose scales are a constant, and otherwise none.
std::vector<resizing::Scaling> constant_scalings(const OnnxWriter& out) {
  if (out.input_count() < 2 || !out.source(0).shape().has_rank()) return {};
  const Tensor& scales = out.source(1).node().constant;
  if (!scales.defined() || !is_floating(scales.dtype())) return {};
  return resizing::scalings_of(out.options<ResizeOptions>(), out.source(0).shape(), scales, {});
}

Symbol target_to_save(const OnnxWriter& out, const Dims& axes) {
  const auto& options = out.options<ResizeOptions>();
  if (out.input_count() > 1) {
    const Symbol& target = out.source(1);
    // The next float satisfies the checker and the runtimes.
    std::vector<double> scales;
    for (const resizing::Scaling& axis : constant_scalings(out)) {
      const auto scale = static_cast<float>(axis.scale);
      scales.push_back(falls_short(axis) ? std::nextafter(scale, 2 * scale) : scale);
    }
    if (!scales.empty()) return scales_of(scales);
    return as_type(target, is_integer(target.dtype()) ? DType::int64 : DType::float32);
  }
  if (!options.size.empty()) return list_of(options.size);
  const int count = axes.empty() ? out.source(0).shape().rank() : axes.size();
  return scales_of(
      std::vector<double>(static_cast<std::size_t>(count), resizing::stored_scale(options)));
}

/// Nearest could pick other cells with the next float, so the axes that fall short list theirs.
/// Undefined if there are none.
Symbol with_listed_cells(const OnnxWriter& out) {
  const auto& options = out.options<ResizeOptions>();
  if (options.coordinates == ResizeCoordinates::tf_crop_and_resize) return {};
  const std::vector<resizing::Scaling> scalings = constant_scalings(out);
  if (std::ranges::none_of(scalings, falls_short)) return {};
  Symbol x = out.source(0);
  std::vector<double> scales;
  ResizeOptions rest = options;
  rest.axes = {};
  for (const resizing::Scaling& axis : scalings) {
    // One that keeps its size is resampled only together with one that does not.
    const bool is_listed =
        falls_short(axis) || (axis.input > 0 && axis.input == axis.output && axis.scale != 1);
    if (is_listed) {
      const std::vector<std::int32_t> cells = resizing::taps_for(options, axis).sources;
      x = gather(x, Tensor::from({std::ssize(cells)}, cells), axis.axis);
    }
    rest.axes.push_back(axis.axis);
    scales.push_back(is_listed ? 1 : axis.scale);
  }
  return resize_to(x, scales_of(scales), rest);
}

/// Today's opset has no rounding that depends on the direction, so it shrinks and then grows.
Symbol in_each_direction(const OnnxWriter& out, const Symbol& scales) {
  if (!is_floating(scales.dtype())) fail("the rounding ceil_if_shrinking needs scales, not sizes");
  ResizeOptions options = out.options<ResizeOptions>();
  if (options.coordinates == ResizeCoordinates::tf_crop_and_resize) {
    fail("the rounding ceil_if_shrinking cannot be saved with a region");
  }
  options.axes = axes_to_save(out);
  if (options.axes.empty()) options.axes = all_axes(out.source(0));
  options.scale = 0;
  const auto step = [&](const Symbol& x, const Symbol& computed, ResizeRounding rounding) {
    const Symbol part = shapes::foreseen(computed);
    const Tensor& known = part.node().constant;
    if (known.defined() && std::ranges::count(known.to_doubles(), 1) == known.size()) return x;
    options.rounding = rounding;
    return resize_to(x, part, options);
  };
  return step(step(out.source(0), minimum(scales, 1), ResizeRounding::ceil), maximum(scales, 1),
              ResizeRounding::floor);
}

/// ONNX has dropped tf_half_pixel_for_nn, but can still say what TensorFlow uses it for.
ResizeOptions in_current_coordinates(ResizeOptions options) {
  if (options.coordinates != ResizeCoordinates::tf_half_pixel_for_nn) return options;
  if (options.mode != Interpolation::nearest || options.rounding != ResizeRounding::floor) {
    fail("the coordinates tf_half_pixel_for_nn can be saved only with nearest and floor");
  }
  options.coordinates = ResizeCoordinates::half_pixel;
  options.rounding = ResizeRounding::round_prefer_ceil;
  return options;
}

OnnxValue save_resize(OnnxWriter& out) {
  ResizeOptions options = in_current_coordinates(out.options<ResizeOptions>());
  const Dims axes = axes_to_save(out);
  const Symbol target = target_to_save(out, axes);
  if (options.mode == Interpolation::nearest) {
    if (const Symbol listed = with_listed_cells(out); listed.defined()) return out.write(listed);
    if (options.rounding == ResizeRounding::ceil_if_shrinking) {
      return out.write(in_each_direction(out, target));
    }
  } else {
    options.rounding = ResizeRounding::floor;
  }
  const bool has_sizes = is_integer(target.dtype());
  std::vector inputs{out.input(0), out.input(2)};
  if (has_sizes) inputs.emplace_back();
  inputs.push_back(out.write(target));
  // ONNX Runtime refuses exclude_outside where it changes nothing.
  const bool can_exclude = options.mode == Interpolation::cubic || options.antialias;
  return out.add(
      "Resize", inputs,
      {choice("mode", options.mode),
       {"axes", axes},
       choice("coordinate_transformation_mode", options.coordinates),
       choice("nearest_mode", options.rounding),
       choice("keep_aspect_ratio_policy", has_sizes ? options.aspect_ratio : AspectRatio::stretch),
       {"antialias", options.antialias},
       {"exclude_outside", options.exclude_outside && can_exclude},
       {"cubic_coeff_a", options.cubic_coefficient},
       {"extrapolation_value", options.extrapolation_value}});
}

}  // namespace

void add_resize_rows(OnnxTable& table) {
  table.add("Upsample", [](OnnxNode& node) { return load_old(node, ResizeRounding::floor); });
  table.add("Resize", load_resize);
  table.add_export("Resize", save_resize);
}

}  // namespace tarn
