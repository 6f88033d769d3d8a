// tarn ops

#include <algorithm>
#include <utility>

#include "cli/setup.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "tarn/graph/gradient.h"
#include "tarn/io/onnx_table.h"
#include "tarn/ops/registry.h"

namespace tarn::cli {
namespace {

std::string devices_of(const Op& op) {
  if (op.find<FIsView>() != nullptr) return "any (a view)";
  std::vector<const char*> devices;
  if (op.find<FCompute<Cpu>>() != nullptr) devices.push_back("cpu");
  if (op.find<FCompute<Gpu>>() != nullptr) devices.push_back("cuda");
  return fmt::format("{}", fmt::join(devices, ", "));
}

std::string dtypes_of(const Op& op) {
  if (op.dtypes().size() == all_dtypes.size()) return "all";
  if (op.dtypes().size() + 1 == all_dtypes.size() &&
      std::ranges::count(op.dtypes(), DType::boolean) == 0) {
    return "all but bool";
  }
  return fmt::format("{}", fmt::join(op.dtypes(), ", "));
}

std::string inputs_of(const Op& op) {
  if (op.most_inputs() == Op::any_number) return fmt::format("{} or more", op.fewest_inputs());
  if (op.most_inputs() == op.fewest_inputs()) return fmt::format("{}", op.most_inputs());
  return fmt::format("{} to {}", op.fewest_inputs(), op.most_inputs());
}

/// Such as "groups: integer = 1".
std::string describe(const Op& op, const AttributeField& field) {
  const std::string fallback = field.print(op.defaults());
  return fmt::format("{}: {}{}{}", field.name, field.kind, fallback.empty() ? "" : " = ", fallback);
}

void print_op(const Op& op) {
  print_line(fmt::format("{}: {}", op.name(), op.summary()));
  Table rows{{"element types", dtypes_of(op)}, {"devices", devices_of(op)}};
  const char* heading = "attributes";
  for (const AttributeField& field : op.fields()) {
    rows.push_back({std::exchange(heading, ""), describe(op, field)});
  }
  print_table(rows);
  print_line("");
}

void print_list(Device device) {
  for (const Op* op : default_registry().all()) print_op(*op);
  print_line(fmt::format("ONNX operators: {}", fmt::join(OnnxTable::standard().names(), ", ")));
  if (device.is_cpu()) print_line("CUDA kernels are listed with --device cuda.");
}

constexpr std::string_view reference_page = R"page(# Operator reference

<!-- Generated: build/bin/tarn ops --markdown > docs/operators.md -->

## Tarn's operators

`make_op(name, attributes, inputs)` makes a node of any of these, with its attributes as text, such
as `{{"kernel", "(3, 3)"}}`. An attribute is shown as `name: kind = default`. The element types
are those of the first input, and "floating" stands for float32, float64, float16 and bfloat16. The
last column says which have a gradient, though none flows through integers or bools, and which have a
row for `save_onnx`.

Each runs on the CPU and on CUDA; [gpu.md](gpu.md#what-has-run-on-a-gpu) says which have run on a
real GPU. The [topic pages](getting-started.md#where-next) give the C++ functions and the edge cases.
)page";

/// As the text of a table's cell.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '|') {
      result += " \\| ";  // the spaces let a long list of choices wrap
    } else {
      if (std::string_view("\\*`<").find(c) != std::string_view::npos) result += '\\';
      result += c;
    }
  }
  return result;
}

void print_reference_row(const Op& op) {
  std::string text = escaped(op.summary());
  for (const AttributeField& field : op.fields()) text += "<br>- " + escaped(describe(op, field));
  std::vector<const char*> features;
  if (op.find<FGradient>() != nullptr) features.push_back("gradient");
  if (OnnxTable::standard().find_export(op.name()) != nullptr) features.push_back("export");
  const bool is_floating = std::ranges::equal(op.dtypes(), floating_dtypes);
  print_line(fmt::format("| `{}` | {} | {} | {} | {} |", op.name(), text, inputs_of(op),
                         is_floating ? "floating" : dtypes_of(op), fmt::join(features, ", ")));
}

/// It names no devices, so every build gives the same text.
void print_reference() {
  print_verbatim(reference_page);
  print_line("");
  print_line("| operator | result and attributes | inputs | element types | has |");
  print_line("|---|---|--:|---|---|");
  for (const Op* op : default_registry().all()) print_reference_row(*op);
  print_verbatim(fmt::format("\n## ONNX operators that load\n\n{}.\n",
                             fmt::join(OnnxTable::standard().names(), ",\n")));
}

}  // namespace

ExitStatus execute(const OpsArguments& arguments) {
  // Loading a GPU's back end is what registers its kernels.
  const Device device = executor_options({.device = arguments.device}).device;
  if (arguments.markdown) {
    print_reference();
  } else {
    print_list(device);
  }
  return ExitStatus::success;
}

}  // namespace tarn::cli
