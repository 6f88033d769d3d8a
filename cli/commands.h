#pragma once

// The subcommands, one file each. They throw Error for bad input.

#include <string>
#include <vector>

namespace tarn::cli {

enum class ExitStatus { success = 0, failed_check = 1, bad_input = 2 };

/// --device and --threads.
struct TargetArguments {
  std::string device = "cpu";
  int threads = 0;
};

struct RunArguments {
  std::string model;
  std::vector<std::string> inputs;
  std::string output_dir;
  bool backward = false;
  std::vector<std::string> gradients;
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
  std::string model;
  std::vector<std::string> shapes;
  bool backward = false;
  int runs = 0;  ///< 0 for as many as take about a second
  bool profile = false;
  bool json = false;
  TargetArguments target;
};

struct InspectArguments {
  std::string model;
  std::vector<std::string> shapes;
  bool dot = false;
};

struct OpsArguments {
  std::string device = "cpu";
};

ExitStatus execute(const RunArguments& arguments);
ExitStatus execute(const CheckArguments& arguments);
ExitStatus execute(const BenchArguments& arguments);
ExitStatus execute(const InspectArguments& arguments);
ExitStatus execute(const OpsArguments& arguments);

}  // namespace tarn::cli
