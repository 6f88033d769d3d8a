// The `tarn` program's arguments. This is the only file that includes CLI11.

#include <CLI/CLI.hpp>
#include <csignal>
#include <functional>
#include <limits>
#include <memory>
#include <new>
#include <sstream>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/fail.h"

namespace tarn::cli {
namespace {

/// An option that may be given many times, with one value each.
CLI::Option* add_repeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                          const char* form, const char* help) {
  return command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_model(CLI::App& command, ModelArguments& model) {
  command.add_option("model", model.path, "An ONNX file")->type_name("FILE")->required();
  add_repeated(command, "--output", model.outputs, "NAME",
               "Any value of the graph, in place of the model's outputs");
}

void add_shapes(CLI::App& command, std::vector<std::string>& shapes) {
  add_repeated(command, "--shape", shapes, "NAME=1x3x224x224",
               "An input's shape, where the model leaves it open");
}

void add_target(CLI::App& command, TargetArguments& target) {
  command.add_option("--device", target.device, "Where to run (default: cpu)")
      ->type_name("cpu|cuda[:N]");
  command.add_option("--threads", target.threads, "CPU threads (default: all)")->type_name("N");
  command.add_flag("--tf32", target.allow_tf32, "Let a GPU round the factors of products to TF32");
}

void add_image(CLI::App& command, ImageArguments& image) {
  const auto add = [&](const char* name, auto& value, const char* form, const char* help) {
    return command.add_option(name, value, help)->type_name(form)->group("Images");
  };
  add("--size", image.size, "224x224", "Height and width, where the model leaves them open");
  add("--resize", image.resize, "N", "Scale the shorter side to N before the centre is cut out");
  command.add_flag("--stretch", image.stretch, "Fit the whole image, with no crop")
      ->group("Images");
  add("--interpolation", image.interpolation, "nearest|linear|cubic", "(default: linear)");
  command.add_flag("--bgr", image.bgr, "Give blue first, as OpenCV does")->group("Images");
  add("--scale", image.scale, "S", "Multiply pixels by S (default: 1/255, or 1 for integers)");
  add("--mean", image.mean, "R,G,B", "Then subtract this")->delimiter(',')->allow_extra_args(false);
  add("--std", image.std, "R,G,B", "Then divide by this")->delimiter(',')->allow_extra_args(false);
}

void describe(CLI::App& command, RunArguments& arguments) {
  add_model(command, arguments.model);
  add_repeated(command, "--input", arguments.inputs, "NAME=FILE",
               "An input: .npy, .pb, PNG or JPEG");
  command.add_option("--output-dir", arguments.output_dir, "Write output_N.npy there")
      ->type_name("DIR")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; });
  CLI::Option* const backward = command.add_flag(
      "--backward", arguments.backward, "Also compute the inputs' gradients, for grad_N.npy");
  add_repeated(command, "--grad", arguments.gradients, "OUTPUT=FILE",
               "An output's gradient (default: ones)")
      ->needs(backward);
  CLI::Option* const labels =
      command.add_option("--labels", arguments.labels, "Print the top classes, named by its lines")
          ->type_name("FILE");
  command.add_option("--top", arguments.top, "How many classes to print (default: 5)")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()))
      ->type_name("N")
      ->needs(labels);
  add_image(command, arguments.image);
  add_target(command, arguments.target);
}

void describe(CLI::App& command, CheckArguments& arguments) {
  command.add_option("folders", arguments.folders, "Folders with model.onnx and test_data_set_N")
      ->type_name("DIR")
      ->required();
  command.add_option("--rtol", arguments.rtol, "Relative tolerance")->capture_default_str();
  command.add_option("--atol", arguments.atol, "Absolute tolerance")->capture_default_str();
  add_target(command, arguments.target);
}

void describe(CLI::App& command, BenchArguments& arguments) {
  constexpr int most_runs = 10'000'000;
  add_model(command, arguments.model);
  add_shapes(command, arguments.shapes);
  command.add_flag("--backward", arguments.backward, "Time forward plus the inputs' gradients");
  command.add_option("--runs", arguments.runs, "Timed runs (default: about a second's worth)")
      ->check(CLI::Range(1, most_runs));
  command.add_flag("--profile", arguments.profile, "Also show the time of each operator");
  command.add_flag("--json", arguments.json, "Print JSON");
  add_target(command, arguments.target);
}

void describe(CLI::App& command, InspectArguments& arguments) {
  add_model(command, arguments.model);
  add_shapes(command, arguments.shapes);
  command.add_flag("--dot", arguments.dot, "Print the graph for Graphviz");
}

void describe(CLI::App& command, ExportArguments& arguments) {
  add_model(command, arguments.model);
  command.add_option("-o", arguments.destination, "The file to write")
      ->type_name("OUT")
      ->required();
  command.add_flag("--external-data", arguments.external_data,
                   "Put the weights in OUT.data, as happens anyway past 2 GiB");
}

void describe(CLI::App& command, OpsArguments& arguments) {
  command.add_option("--device", arguments.device, "With cuda, also show the GPU's kernels")
      ->type_name("cpu|cuda[:N]");
  command.add_flag("--markdown", arguments.markdown, "Print the manual's operator reference");
}

class Program {
 public:
  Program() {
    app_.set_version_flag("--version", "tarn " TARN_VERSION);
    app_.require_subcommand(0, 1);
    add<RunArguments>("run", "Run a model on tensors from files");
    add<CheckArguments>("check", "Run ONNX test folders and compare the outputs");
    add<BenchArguments>("bench", "Time a model on random input");
    add<InspectArguments>("inspect", "Show a model's nodes, shapes, parameters and memory");
    add<ExportArguments>("export", "Load a model and write it as ONNX again");
    add<OpsArguments>("ops", "List the operators");
  }

  ExitStatus run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help_or_version) {
      std::ostringstream text;
      app_.exit(help_or_version, text);
      print_verbatim(text.str());
      return ExitStatus::success;
    } catch (const CLI::ParseError& error) {
      fail("{} (see --help)", error.what());
    }
    if (!chosen_) fail("give a command: run, check, bench, inspect, export or ops (see --help)");
    return chosen_();
  }

 private:
  template <class Arguments>
  void add(const char* name, const char* summary) {
    const auto arguments = std::make_shared<Arguments>();
    CLI::App& command = *app_.add_subcommand(name, summary);
    describe(command, *arguments);
    command.callback([this, arguments] { chosen_ = [arguments] { return execute(*arguments); }; });
  }

  CLI::App app_{"Runs, checks, times, inspects and exports ONNX models.", "tarn"};
  std::function<ExitStatus()> chosen_;
};

}  // namespace
}  // namespace tarn::cli

int main(int argc, char** argv) {
  using namespace tarn::cli;
  // A limit on the size of files is then an error like a full disk, and not the end of the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const ExitStatus status = Program().run(argc, argv);
    finish_printing();
    return static_cast<int>(status);
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::length_error&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return static_cast<int>(ExitStatus::bad_input);
}
