#pragma once

// The subcommands, one file each. They throw Error for bad input.

#include <optional>
#include <string>
#include <vector>

namespace tarn::cli {

enum class ExitStatus { success = 0, failed_check = 1, bad_input = 2 };

/// The model's file, and --output.
struct ModelArguments {
  std::string path;
  std::vector<std::string> outputs;
};

/// --device, --threads and --tf32.
struct TargetArguments {
  std::string device = "cpu";
  int threads = 0;
  bool allow_tf32 = false;
};

/// How an image becomes an input.
struct ImageArguments {
  std::string size;
  int resize = 0;
  bool stretch = false;
  std::string interpolation = "linear";
  bool bgr = false;
  std::optional<double> scale;
  std::vector<double> mean{0};
  std::vector<double> std{1};

  bool operator==(const ImageArguments&) const = default;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::string output_dir;
  bool backward = false;
  std::vector<std::string> gradients;
  ImageArguments image;
  std::string labels;
  int top = 5;
  TargetArguments target;
};

struct CheckArguments {
  std::vector<std::string> folders;
  // The defaults of ONNX's backend tests.
  double rtol = 1e-3;
  double atol = 1e-7;
  TargetArguments target;
};

struct BenchArguments {
  ModelArguments model;
  std::vector<std::string> shapes;
  bool backward = false;
  int runs = 0;  ///< 0 for as many as take about a second
  bool profile = false;
  bool json = false;
  TargetArguments target;
};

struct InspectArguments {
  ModelArguments model;
  std::vector<std::string> shapes;
  bool dot = false;
};

struct ExportArguments {
  ModelArguments model;
  std::string destination;
  bool external_data = false;
};

struct OpsArguments {
  std::string device = "cpu";
  bool markdown = false;
};

ExitStatus execute(const RunArguments& arguments);
ExitStatus execute(const CheckArguments& arguments);
ExitStatus execute(const BenchArguments& arguments);
ExitStatus execute(const InspectArguments& arguments);
ExitStatus execute(const ExportArguments& arguments);
ExitStatus execute(const OpsArguments& arguments);

}  // namespace tarn::cli
