#include "tests/fuzz/exercise.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "core/fail.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/training.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/registry.h"
#include "tarn/runtime/executor.h"
#include "tests/fuzz/target.h"

namespace tarn::fuzz {
namespace {

/// Larger problems are only bound: running them would take long and reach no other code.
constexpr std::size_t most_bytes_to_run = 64 << 10;
/// This has room for the kernels' scratch.
constexpr std::size_t most_arena_bytes_to_run = 1 << 20;

using Tensors = std::vector<Tensor>;

[[noreturn]] void report(const std::string& finding) {
  fmt::print(stderr, "finding: {}\n", finding);
  std::abort();
}

bool are_small(const std::vector<TensorType>& types) {
  for (const TensorType& type : types) {
    if (type.bytes() > most_bytes_to_run) return false;
  }
  return true;
}

TensorType with_open_sizes_chosen(ValueType type) {
  if (!type.shape.has_rank()) type.shape = {1, 2, 4, 4};
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (!type.shape[axis].is_known()) type.shape[axis] = 4;
  }
  return type.concrete();
}

/// Small numbers, which also make sense as indices and sizes.
Tensor sample_of(const TensorType& type) {
  if (type.layout.is_blocked()) return Tensor::zeros(type);
  std::vector<double> values(static_cast<std::size_t>(type.size()));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>((i + 1) % 3);
  return tensor_of(type, values);
}

/// Nothing if the plan is too large.
std::optional<Tensors> results_of(const Model& model, const Tensors& inputs, bool optimize = true) {
  Executor executor(model, {.threads = 1, .optimize = optimize});
  const PlanSummary plan = executor.prepare_for(inputs);
  if (!are_small(plan.outputs) || plan.arena_bytes > most_arena_bytes_to_run) return std::nullopt;
  const Tensors results = executor.run(inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    read_all(results[i]);
    const ValueType& inferred = model.outputs()[i].type();
    if (inferred.dtype != results[i].dtype() || !inferred.shape.may_equal(results[i].shape())) {
      report(fmt::format("output {} was to be {}, but is {}", i, inferred, results[i].type()));
    }
  }
  return results;
}

void require_same_types(const char* how, const Tensors& expected, const Tensors& actual) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (actual[i].shape() == expected[i].shape() && actual[i].dtype() == expected[i].dtype()) {
      continue;
    }
    report(
        fmt::format("{}, output {} is {}, not {}", how, i, actual[i].type(), expected[i].type()));
  }
}

/// Nothing if ONNX has no equivalent. Throws if the file does not load.
std::optional<Model> saved_and_loaded(const Model& model) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("tarn-{}.onnx", getpid());
  try {
    save_onnx(model, path);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::string bytes(std::filesystem::file_size(path), 0);
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  std::filesystem::remove(path);
  return load_onnx(std::as_bytes(std::span(bytes)));
}

void require_same_once_saved(const Model& model, Tensors inputs, const Tensors& expected) {
  for (Tensor& input : inputs) input = input.with_layout({});
  try {
    const std::optional<Model> loaded = saved_and_loaded(model);
    const std::optional<Tensors> again = loaded ? results_of(*loaded, inputs) : std::nullopt;
    if (again) require_same_types("saved", expected, *again);
  } catch (const Error& error) {
    // The forms that stand in for an operator may need more than it does.
    if (std::string_view(error.what()).find("out of memory") != std::string_view::npos) return;
    report(fmt::format("a model that runs does not once it is saved: {}", error.what()));
  }
}

Model backward_of(const Model& model) {
  std::vector<Symbol> wanted;
  for (const auto* values : {&model.inputs(), &model.variables()}) {
    for (const Symbol& value : *values) {
      if (is_floating(value.dtype())) wanted.push_back(value);
    }
  }
  const TrainingGraph training = in_training(model.outputs(), {Tensor::zeros({2}, DType::int64)});
  return {model.inputs(), differentiate(default_registry(), {training.outputs[0]}, wanted, {}),
          training.updates};
}

}  // namespace

Tensor tensor_of(const TensorType& type, const std::vector<double>& values) {
  const Op& cast = default_registry().at(Role::cast);
  const std::array doubles{Tensor::from(type.shape, values)};
  return run_op(cast, cast.parse({{"to", to_string(type.dtype)}}), doubles)[0].viewed_as(type);
}

void exercise(const Model& model) {
  std::vector<TensorType> types;
  for (const Symbol& input : model.inputs()) types.push_back(with_open_sizes_chosen(input.type()));
  if (!are_small(types)) {
    saved_and_loaded(model);
    Executor(model, {.threads = 1}).prepare(types);
    return;
  }
  Tensors inputs;
  for (const TensorType& type : types) inputs.push_back(sample_of(type));
  const std::optional<Tensors> results = results_of(model, inputs);
  if (!results) return;
  if (const auto plain = results_of(model, inputs, /*optimize=*/false)) {
    require_same_types("optimised", *plain, *results);
  }
  require_same_once_saved(model, inputs, *results);
  try {
    results_of(backward_of(model), inputs);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every model has a gradient
  }
}

}  // namespace tarn::fuzz
