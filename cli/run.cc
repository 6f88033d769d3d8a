// tarn run

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <limits>

#include "cli/images.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "io/file_kinds.h"
#include "io/npy_writer.h"
#include "tarn/io/image.h"
#include "tarn/io/npy.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/unary.h"

namespace tarn::cli {
namespace {

namespace fs = std::filesystem;

/// A tensor that the run gives, and the stem of the file that it goes to.
struct Result {
  std::string stem;
  std::string name;
};

enum class FileKind : std::uint8_t { npy, onnx_tensor, image };

/// By the contents, except for ONNX tensors, which have no mark.
FileKind kind_of(const fs::path& path) {
  return with_path(path, [&] {
    const std::string start = InputFile(path).peek(file_kind_bytes);
    if (start.starts_with(npy_mark)) return FileKind::npy;
    if (looks_like_png(start) || looks_like_jpeg(start)) return FileKind::image;
    if (path.extension() == ".pb") return FileKind::onnx_tensor;
    constexpr std::string_view wanted = "a .npy or .pb tensor, or a PNG or JPEG image";
    refuse_known_kind(start, wanted);
    fail("it is not {}", wanted);
  });
}

bool is_image(const fs::path& path) { return kind_of(path) == FileKind::image; }

/// .npy has no bfloat16, so float32 stands for it in both directions.
Tensor load_tensor(const fs::path& path, DType wanted) {
  const Tensor tensor =
      kind_of(path) == FileKind::onnx_tensor ? load_onnx_tensor(path) : load_npy(path);
  const bool stands_in = wanted == DType::bfloat16 && tensor.dtype() == DType::float32;
  return stands_in ? cast(tensor, wanted) : tensor;
}

std::vector<Tensor> load_inputs(const Model& model, const RunArguments& arguments) {
  const std::vector<std::string> files =
      assign_by_name("--input", arguments.inputs, model.inputs());
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Symbol& input = model.inputs()[i];
    if (files[i].empty()) {
      fail("{} ({}) is missing: give it with --input {}=FILE", input.node().label(), input.type(),
           input.name());
    }
    inputs.push_back(is_image(files[i]) ? load_image_for(input, files[i], arguments.image)
                                        : load_tensor(files[i], input.dtype()));
  }
  if (arguments.image != ImageArguments() && std::ranges::none_of(files, is_image)) {
    fail("options such as --mean and --size are for PNG and JPEG inputs, and there is none");
  }
  return inputs;
}

std::vector<Tensor> load_seeds(const Model& model, const std::vector<TensorType>& output_types,
                               const std::vector<std::string>& arguments) {
  const std::vector<std::string> files = assign_by_name("--grad", arguments, model.outputs());
  std::vector<Tensor> seeds(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) continue;
    const TensorType& wanted = output_types[i];
    if (!is_floating(wanted.dtype)) {
      fail("output \"{}\" is {}, so it has no gradient", model.output_name(i), wanted.dtype);
    }
    seeds[i] = load_tensor(files[i], wanted.dtype);
    if (seeds[i].dtype() != wanted.dtype || seeds[i].shape() != wanted.shape) {
      fail("the gradient of output \"{}\" must be {}, but {} holds {}", model.output_name(i),
           wanted, files[i], seeds[i].type());
    }
  }
  return seeds;
}

/// In the order of `with_gradients`.
std::vector<Result> list_results(const Model& model, bool backward) {
  std::vector<Result> results;
  for (std::size_t i = 0; i < model.outputs().size(); ++i) {
    results.push_back({fmt::format("output_{}", i), model.output_name(i)});
  }
  for (std::size_t i = 0; backward && i < model.inputs().size(); ++i) {
    const Symbol& input = model.inputs()[i];
    if (is_floating(input.dtype())) results.push_back({fmt::format("grad_{}", i), input.name()});
  }
  return results;
}

template <class T>
std::string statistics(std::span<const T> values) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  std::size_t nan_count = 0;
  for (const T element : values) {
    const auto value = static_cast<double>(element);
    if (std::isnan(value)) {
      ++nan_count;
      continue;
    }
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
  }
  if (nan_count == values.size()) return "all NaN";
  const double mean = sum / static_cast<double>(values.size() - nan_count);
  return fmt::format("min {:.6g}, mean {:.6g}, max {:.6g}{}", least, mean, most,
                     nan_count > 0 ? fmt::format(", {} NaN", nan_count) : "");
}

std::string summarise(const Tensor& tensor) {
  constexpr std::int64_t most_listed = 10;
  return visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::span<const T> values(tensor.data<T>(), static_cast<std::size_t>(tensor.size()));
    if (tensor.size() > most_listed) return statistics(values);
    if constexpr (is_integer(dtype_of<T>)) {
      return fmt::format("[{:d}]", fmt::join(values, ", "));
    } else {
      return fmt::format("[{:.6g}]", fmt::join(tensor.to_doubles(), ", "));
    }
  });
}

/// If one cannot be written, none changes, so that the folder never mixes two runs.
void save_all(const std::vector<Result>& results, const std::vector<Tensor>& tensors,
              const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  const auto path_of = [&](std::size_t i) { return folder / (results[i].stem + ".npy"); };
  std::deque<OutputFile> files;
  for (std::size_t i = 0; i < results.size(); ++i) {
    with_path(path_of(i), [&] {
      write_npy(tensors[i], files.emplace_back(path_of(i)));
      files.back().finish();
    });
  }
  for (std::size_t i = 0; i < files.size(); ++i) with_path(path_of(i), [&] { files[i].commit(); });
}

}  // namespace

ExitStatus execute(const RunArguments& arguments) {
  const ExecutorOptions options = executor_options(arguments.target);
  const Model model = load_model(arguments.model);
  std::vector<Tensor> inputs = load_inputs(model, arguments);
  const auto labels =
      arguments.labels.empty() ? std::vector<std::string>() : load_labels(arguments.labels);
  Executor executor(model, options);
  if (arguments.backward) {
    const auto seeds = load_seeds(model, executor.prepare_for(inputs).outputs, arguments.gradients);
    executor = Executor(with_gradients(model, seeds, inputs), options);
  }
  const std::vector<Tensor> tensors = executor.run(inputs);

  const Table classes =
      labels.empty()
          ? Table()
          : top_classes(std::span(tensors).first(model.outputs().size()), labels, arguments.top);
  const std::vector<Result> results = list_results(model, arguments.backward);
  if (!arguments.output_dir.empty()) save_all(results, tensors, arguments.output_dir);
  Table table;
  for (std::size_t i = 0; i < results.size(); ++i) {
    table.push_back(
        {results[i].stem, results[i].name, to_string(tensors[i].type()), summarise(tensors[i])});
  }
  print_table(table);
  print_table(classes);
  return ExitStatus::success;
}

}  // namespace tarn::cli
