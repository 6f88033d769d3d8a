// tarn check

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "cli/setup.h"
#include "cli/terminal.h"
#include "io/files.h"
#include "tarn/io/onnx.h"

namespace tarn::cli {
namespace {

namespace fs = std::filesystem;

/// How a result differs from what is expected, if it does.
using Mismatch = std::optional<std::string>;

template <class Predicate>
std::vector<fs::path> sorted_subfolders(const fs::path& folder, const Predicate& is_wanted) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error) && is_wanted(entry.path())) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

bool is_case(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / "model.onnx", error);
}

/// Each argument is a case, or a folder of cases.
std::vector<fs::path> find_cases(const std::vector<std::string>& arguments) {
  std::vector<fs::path> cases;
  for (const std::string& folder : arguments) {
    const auto found =
        is_case(folder) ? std::vector<fs::path>{folder} : sorted_subfolders(folder, is_case);
    if (found.empty()) fail("{} has no model.onnx, and no folders that have one", folder);
    cases.insert(cases.end(), found.begin(), found.end());
  }
  return cases;
}

std::vector<Tensor> load_numbered(const fs::path& data_set, const char* stem, std::size_t count) {
  const auto file = [&](std::size_t i) { return data_set / fmt::format("{}_{}.pb", stem, i); };
  std::error_code error;
  if (fs::exists(file(count), error)) {
    fail("the model has {} {}(s), but there is {}", count, stem, file(count).string());
  }
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < count; ++i) tensors.push_back(load_onnx_tensor(file(i)));
  return tensors;
}

/// As `numpy.testing.assert_allclose`, except that integers must be equal.
template <class T>
bool is_close(T actual, T expected, const CheckArguments& tolerance) {
  if (actual == expected) return true;
  if (std::is_integral_v<T>) return false;
  const auto a = static_cast<double>(actual);
  const auto e = static_cast<double>(expected);
  if (!std::isfinite(a) || !std::isfinite(e)) return std::isnan(a) && std::isnan(e);
  return std::abs(a - e) <= tolerance.atol + tolerance.rtol * std::abs(e);
}

Dims position_of(std::int64_t index, Dims shape) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const std::int64_t size = shape[axis];
    shape[axis] = index % size;
    index /= size;
  }
  return shape;
}

Mismatch compare(const Tensor& actual, const Tensor& expected, const CheckArguments& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return fmt::format("is {}, but should be {}", actual.type(), expected.type());
  }
  return visit_dtype(actual.dtype(), [&]<class T>(std::type_identity<T>) -> Mismatch {
    const T* const a = actual.data<T>();
    const T* const e = expected.data<T>();
    std::int64_t count = 0;
    std::int64_t first = 0;
    for (std::int64_t i = 0; i < actual.size(); ++i) {
      if (!is_close(a[i], e[i], tolerance) && count++ == 0) first = i;
    }
    if (count == 0) return std::nullopt;
    return fmt::format("differs in {} of {} values: at {} it is {}, but should be {}", count,
                       actual.size(), position_of(first, actual.shape()), +a[first], +e[first]);
  });
}

Mismatch run_case(const fs::path& folder, const ExecutorOptions& options,
                  const CheckArguments& tolerance) {
  const Model model = load_onnx(folder / "model.onnx");
  const auto data_sets = sorted_subfolders(folder, [](const fs::path& path) {
    return path.filename().string().starts_with("test_data_set_");
  });
  if (data_sets.empty()) fail("{} has no test_data_set_N folder", folder.string());
  Executor executor(model, options);
  for (const fs::path& data_set : data_sets) {
    const auto inputs = load_numbered(data_set, "input", model.inputs().size());
    const auto expected = load_numbered(data_set, "output", model.outputs().size());
    const auto actual = with_path(data_set, [&] { return executor.run(inputs); });
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (const Mismatch mismatch = compare(actual[i], expected[i], tolerance)) {
        return fmt::format("{}: output \"{}\" {}", data_set.string(), model.output_name(i),
                           *mismatch);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

ExitStatus execute(const CheckArguments& arguments) {
  for (const double tolerance : {arguments.rtol, arguments.atol}) {
    if (!std::isfinite(tolerance) || tolerance < 0) {
      fail("--rtol and --atol must be finite and not negative, but one is {}", tolerance);
    }
  }
  const ExecutorOptions options = executor_options(arguments.target);
  const std::vector<fs::path> cases = find_cases(arguments.folders);
  std::size_t passed = 0;
  std::vector<std::string> errors;
  for (const fs::path& folder : cases) {
    try {
      const Mismatch mismatch = run_case(folder, options, arguments);
      print_line(mismatch ? "FAIL  " + *mismatch : "PASS  " + folder.string());
      if (!mismatch) ++passed;
    } catch (const Error& error) {
      print_line("ERROR " + errors.emplace_back(error.what()));
    }
  }
  print_line(fmt::format("{} passed, {} failed", passed, cases.size() - passed));
  if (!errors.empty()) fail("{} case(s) could not run; the first: {}", errors.size(), errors[0]);
  return passed == cases.size() ? ExitStatus::success : ExitStatus::failed_check;
}

}  // namespace tarn::cli
