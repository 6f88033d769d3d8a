#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "ops/shape/bound_pad.h"
#include "ops/shape/lists.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

Tensor read_constant(OnnxNode& node) {
  using Integers = std::vector<std::int64_t>;
  if (const auto tensor = node.find<Tensor>("value")) return *tensor;
  if (const auto value = node.find<std::int64_t>("value_int")) return Tensor::scalar(*value);
  if (const auto values = node.find<Integers>("value_ints")) {
    return Tensor::from({std::ssize(*values)}, *values);
  }
  if (const auto value = node.find<double>("value_float")) {
    return Tensor::scalar(static_cast<float>(*value));
  }
  if (const auto values = node.find<std::vector<double>>("value_floats")) {
    return Tensor::from({std::ssize(*values)}, std::vector<float>(values->begin(), values->end()));
  }
  // Names the attribute, if there is one such as value_string.
  node.check_all_read();
  fail("attribute value is missing");
}

Symbol load_reshape(OnnxNode& node) {
  if (node.opset() < 5) {
    return call_op("Reshape", ReshapeOptions{.shape = node.get<Dims>("shape")}, node.input(0));
  }
  const bool allow_zero = node.opset() >= 14 && node.get("allowzero", false);
  return reshape_to(node.input(0), node.input(1), allow_zero);
}

/// A list that was an attribute before it became an input in `since`. Empty if it is left out.
Symbol optional_list(OnnxNode& node, const char* attribute, int since, int input) {
  if (node.opset() < since) return list_of(node.get(attribute, std::vector<std::int64_t>()));
  const Symbol list = node.optional_input(input);
  return list.defined() ? list : list_of({});
}

Symbol required_list(OnnxNode& node, const char* attribute, int since, int input) {
  if (node.opset() < since) return list_of(node.get<std::vector<std::int64_t>>(attribute));
  return node.input(input);
}

std::vector<Symbol> load_split(OnnxNode& node) {
  const SplitOptions options{node.get<std::int64_t>("axis", 0), node.output_count()};
  const Symbol sizes = optional_list(node, "split", 13, 1);
  const bool has_sizes = sizes.shape() != Shape{0};
  const auto count = node.opset() >= 18 ? node.find<std::int64_t>("num_outputs") : std::nullopt;
  if (count && has_sizes) fail("takes either sizes or num_outputs, but has both");
  if (count && *count != options.count) {
    fail("has {} outputs, but num_outputs is {}", options.count, *count);
  }
  return has_sizes ? split(node.input(0), sizes, options)
                   : chunk(node.input(0), options.count, options.axis);
}

Symbol load_slice(OnnxNode& node) {
  return slice(node.input(0), required_list(node, "starts", 10, 1),
               required_list(node, "ends", 10, 2), optional_list(node, "axes", 10, 3),
               node.opset() >= 10 ? optional_list(node, "steps", 10, 4) : list_of({}));
}

Symbol load_pad(OnnxNode& node) {
  const Symbol x = node.input(0);
  const PadMode mode = read_choice(node, "mode", PadMode::constant);
  Symbol value = node.opset() >= 11 ? node.optional_input(2, OnnxRole::constant)
                                    : cast(Tensor::scalar(node.get("value", 0.0)), x.dtype());
  if (!value.defined()) value = Tensor::zeros({}, x.dtype());
  return pad(x, required_list(node, "pads", 11, 1), mode, value,
             node.opset() >= 18 ? optional_list(node, "axes", 18, 3) : list_of({}));
}

Symbol load_shape(OnnxNode& node) {
  if (node.opset() < 15) return shape_of(node.input(0));
  return shape_of(node.input(0), {node.get<std::int64_t>("start", 0), node.get("end", to_end)});
}

Symbol load_constant_of_shape(OnnxNode& node) {
  const Tensor value = node.get("value", Tensor::scalar(0.0F));
  if (value.size() != 1) fail("attribute value must have one element, but is {}", value.type());
  return detail::apply_to("Expand", {}, reshape(value, {}), node.input(0));
}

Symbol load_range(OnnxNode& node) {
  // Each number is worked out in double, which is as exact as any type that this could name.
  if (node.opset() >= 27) node.ignore("stash_type");
  return range(node.input(0, OnnxRole::constant), node.input(1, OnnxRole::constant),
               node.input(2, OnnxRole::constant));
}

Symbol load_depth_to_space(OnnxNode& node) {
  const std::string mode = node.opset() >= 11 ? node.get<std::string>("mode", "DCR") : "DCR";
  if (mode != "DCR" && mode != "CRD") fail("attribute mode must be DCR or CRD, but is {}", mode);
  return depth_to_space(node.input(0), node.get<std::int64_t>("blocksize"),
                        mode == "DCR" ? BlockOrder::block_first : BlockOrder::channel_first);
}

void add_imports(OnnxTable& table) {
  table.add("Constant", [](OnnxNode& node) { return Symbol(read_constant(node)); });
  table.add("ConstantOfShape", load_constant_of_shape);
  table.add("Range", load_range);
  table.add("Shape", load_shape);
  table.add("Size", [](OnnxNode& node) { return element_count(node.input(0)); });

  table.add("Identity", [](OnnxNode& node) { return identity(node.input(0)); });
  table.add("Reshape", load_reshape);
  table.add("Flatten", [](OnnxNode& node) {
    return flatten(node.input(0), node.get<std::int64_t>("axis", 1));
  });
  table.add("Squeeze", [](OnnxNode& node) {
    return squeeze(node.input(0), optional_list(node, "axes", 13, 1));
  });
  table.add("Unsqueeze", [](OnnxNode& node) {
    return unsqueeze(node.input(0), required_list(node, "axes", 13, 1));
  });

  table.add("Transpose",
            [](OnnxNode& node) { return transpose(node.input(0), node.get("perm", Dims())); });
  table.add("Concat",
            [](OnnxNode& node) { return concat(node.inputs(), node.get<std::int64_t>("axis")); });
  table.add("Split", load_split);
  table.add("Slice", load_slice);
  table.add("Pad", load_pad);
  table.add("Gather", [](OnnxNode& node) {
    return gather(node.input(0), node.input(1), node.get<std::int64_t>("axis", 0));
  });
  table.add("Tile", [](OnnxNode& node) { return tile(node.input(0), node.input(1)); });
  table.add("DepthToSpace", load_depth_to_space);
  table.add("SpaceToDepth", [](OnnxNode& node) {
    return space_to_depth(node.input(0), node.get<std::int64_t>("blocksize"));
  });
}

/// An input as the int64 vector that ONNX wants. Tarn also takes int32, and a scalar.
OnnxValue list(OnnxWriter& out, int input) {
  Symbol value = as_type(out.source(input), DType::int64);
  if (value.shape() == Shape()) value = reshape(value, {1});
  return out.write(value);
}

OnnxValue list_unless_empty(OnnxWriter& out, int input) {
  return out.source(input).shape() == Shape{0} ? OnnxValue() : list(out, input);
}

/// An input of one element, with no axes.
Symbol as_scalar(const Symbol& value) {
  return value.shape() == Shape() ? value : reshape(value, {});
}

OnnxValue save_reshape(OnnxWriter& out) {
  const auto& options = out.options<ReshapeOptions>();
  const OnnxValue shape = out.input_count() > 1 ? out.input(1) : out.integers(options.shape);
  return out.add("Reshape", {out.input(0), shape}, {{"allowzero", options.allow_zero}});
}

OnnxValue save_transpose(OnnxWriter& out) {
  const Dims& axes = out.options<TransposeOptions>().axes;
  return out.add("Transpose", out.inputs(),
                 {{"perm", shapes::resolve_axes(axes, axes.size(), axes.size())}});
}

std::vector<OnnxValue> save_split(OnnxWriter& out) {
  const auto [axis, count] = out.options<SplitOptions>();
  const auto outputs = static_cast<int>(count);
  if (out.input_count() > 1) {
    return out.add("Split", {out.input(0), list(out, 1)}, {{"axis", axis}}, outputs);
  }
  return out.add("Split", out.inputs(), {{"axis", axis}, {"num_outputs", count}}, outputs);
}

/// ONNX Runtime also reads an open end as the start of a backward range, but ONNX's checker does
/// not.
OnnxValue save_slice(OnnxWriter& out) {
  const Tensor& ends = out.source(2).node().constant;
  const Tensor& steps = out.source(4).node().constant;
  Dims known_ends = ends.defined() ? shapes::dims_of(ends) : Dims();
  const Dims known_steps = steps.defined() ? shapes::dims_of(steps) : Dims();
  for (int i = 0; i < std::min(known_ends.size(), known_steps.size()); ++i) {
    if (known_steps[i] < 0 && shapes::is_open_end(known_ends[i])) known_ends[i] = -to_end;
  }
  return out.add("Slice", {out.input(0), list(out, 1),
                           ends.defined() ? out.integers(known_ends) : list(out, 2),
                           list_unless_empty(out, 3), list_unless_empty(out, 4)});
}

OnnxValue save_pad(OnnxWriter& out) {
  const OnnxSettings mode{choice("mode", out.options<PadOptions>().mode)};
  const OnnxValue value = out.write(as_scalar(out.source(2)));
  const std::vector<Tensor> known = shapes::values_of(out.result().node());
  const Shape& x = out.source(0).shape();
  if (!x.has_rank() || !known[1].defined() || !known[3].defined()) {
    return out.add("Pad", {out.input(0), list(out, 1), value, list_unless_empty(out, 3)}, mode);
  }
  // Without axes, on which the optimiser of ONNX Runtime 1.32 crashes behind a Transpose.
  const Tensor pads = detail::pads_of(shapes::margins_of(known, x.rank()));
  return out.add("Pad", {out.input(0), out.constant(pads), value}, mode);
}

OnnxValue save_shape(OnnxWriter& out) {
  const auto [start, end] = out.options<ShapeOptions>();
  OnnxSettings attributes;
  if (start != 0) attributes.emplace_back("start", start);
  if (end != to_end) attributes.emplace_back("end", end);
  return out.add("Shape", out.inputs(), attributes);
}

/// Range has no halves before opset 27.
OnnxValue save_range(OnnxWriter& out) {
  const DType working = is_half(out.result().dtype()) ? DType::float32 : out.result().dtype();
  const auto scalar = [&](int i) { return out.write(as_type(as_scalar(out.source(i)), working)); };
  return as_result(out, out.add("Range", {scalar(0), scalar(1), scalar(2)}), working);
}

OnnxValue save_convert_layout(OnnxWriter& out) {
  const auto& [to, given] = out.options<ConvertLayoutOptions>();
  const Layout& from = given.empty() ? out.source(0).shape().layout() : given;
  return out.in_layout(out.channels_first(0, from), to);
}

template <class Options>
void add_export_with_axis(OnnxTable& table, const char* name) {
  table.add_export(name, [name](OnnxWriter& out) {
    return out.add(name, out.inputs(), {{"axis", out.options<Options>().axis}});
  });
}

void add_exports(OnnxTable& table) {
  table.add_export("Range", save_range);
  table.add_export("Shape", save_shape);
  table.add_export("Size", "Size");

  table.add_export("Identity", "Identity");
  table.add_export("StopGradient", "Identity");
  table.add_export("CheckRange", "Identity");
  table.add_export("Reshape", save_reshape);
  table.add_export("ReshapeLike", [](OnnxWriter& out) {
    return out.write(reshape_to(out.source(0), shape_of(out.source(1)), /*allow_zero=*/true));
  });
  add_export_with_axis<FlattenOptions>(table, "Flatten");
  table.add_export("Squeeze", [](OnnxWriter& out) {
    return out.add("Squeeze", {out.input(0), list_unless_empty(out, 1)});
  });
  for (const char* name : {"Unsqueeze", "Tile"}) {
    table.add_export(
        name, [name](OnnxWriter& out) { return out.add(name, {out.input(0), list(out, 1)}); });
  }

  table.add_export("Transpose", save_transpose);
  table.add_export("ConvertLayout", save_convert_layout);
  add_export_with_axis<AxisOptions>(table, "Concat");
  add_export_with_axis<AxisOptions>(table, "Gather");
  table.add_export("Split", save_split);
  table.add_export("Slice", save_slice);
  table.add_export("Pad", save_pad);
}

}  // namespace

void add_shape_rows(OnnxTable& table) {
  add_imports(table);
  add_exports(table);
}

}  // namespace tarn
