#include "cli/setup.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/parallel.h"
#include "tarn/core/backend.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/gradients.h"

namespace tarn::cli {
namespace {

/// Names and paths may both hold '=', so this looks for the longest name that fits.
std::optional<std::size_t> find_named(std::string_view argument,
                                      const std::vector<Symbol>& values) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string& name = values[i].name();
    if (!argument.starts_with(name + "=")) continue;
    if (!best || name.size() > values[*best].name().size()) best = i;
  }
  return best;
}

std::string list_names(const std::vector<Symbol>& values) {
  std::vector<std::string> names;
  for (const Symbol& value : values) names.push_back(fmt::format("\"{}\"", value.name()));
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

Dims given_shape(const Symbol& input, const std::string& text) {
  const Dims sizes = with_context([&] { return fmt::format("--shape {}={}", input.name(), text); },
                                  [&] { return Shape(parse_sizes(text)).sizes(); });
  if (!input.shape().may_equal(sizes)) {
    fail("{} must be {}, but --shape gives {}", input.node().label(), input.type(), sizes);
  }
  return sizes;
}

Dims default_shape(const Symbol& input) {
  Shape shape = input.shape();
  if (shape.rank() > 0 && !shape[0].is_known()) shape[0] = 1;
  if (!shape.is_known()) {
    fail("{} is {}: give its sizes with --shape {}=AxBx...", input.node().label(), input.type(),
         input.name());
  }
  return shape.sizes();
}

}  // namespace

Model load_model(const ModelArguments& model) {
  return load_onnx(model.path, {.outputs = model.outputs});
}

ExecutorOptions executor_options(const TargetArguments& target) {
  const ExecutorOptions options{.device = Device::parse(target.device),
                                .threads = resolve_threads(target.threads),
                                .allow_tf32 = target.allow_tf32};
  Backend::of(options.device);
  return options;
}

std::vector<std::string> assign_by_name(std::string_view option,
                                        const std::vector<std::string>& arguments,
                                        const std::vector<Symbol>& values) {
  std::vector<std::string> assigned(values.size());
  for (const std::string& argument : arguments) {
    const std::optional<std::size_t> named = find_named(argument, values);
    if (!named && (values.size() != 1 || argument.find('=') != std::string::npos)) {
      fail("{} {} must start with one of the model's names and '='; the model has {}", option,
           argument, list_names(values));
    }
    const std::size_t index = named.value_or(0);
    const std::string& name = values[index].name();
    if (!assigned[index].empty()) fail("{} is given twice for \"{}\"", option, name);
    assigned[index] = argument.substr(named ? name.size() + 1 : 0);
    if (assigned[index].empty()) fail("{} gives nothing for \"{}\"", option, name);
  }
  return assigned;
}

Dims parse_sizes(std::string text) {
  std::ranges::replace(text, 'x', ',');
  return TextCodec<Dims>::parse(text);
}

std::vector<TensorType> input_types(const Model& model, const std::vector<std::string>& shapes) {
  const std::vector<std::string> given = assign_by_name("--shape", shapes, model.inputs());
  std::vector<TensorType> types;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Symbol& input = model.inputs()[i];
    types.push_back(
        {given[i].empty() ? default_shape(input) : given_shape(input, given[i]), input.dtype()});
  }
  return types;
}

Model with_gradients(const Model& model, const std::vector<Tensor>& seeds,
                     std::vector<Tensor>& inputs) {
  std::vector<Symbol> sources = model.inputs();
  std::erase_if(sources, [](const Symbol& source) { return !is_floating(source.dtype()); });
  if (sources.empty()) fail("--backward needs a model with a floating-point input");

  std::vector<Symbol> all_inputs = model.inputs();
  std::vector<Symbol> seed_symbols(seeds.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (!seeds[i].defined()) continue;
    seed_symbols[i] =
        input(fmt::format("gradient of output {}", i), seeds[i].shape(), seeds[i].dtype());
    all_inputs.push_back(seed_symbols[i]);
    inputs.push_back(seeds[i]);
  }
  std::vector<Symbol> all_outputs = model.outputs();
  for (const Symbol& gradient : gradients(model.outputs(), sources, seed_symbols)) {
    all_outputs.push_back(gradient);
  }
  return {std::move(all_inputs), std::move(all_outputs)};
}

}  // namespace tarn::cli
