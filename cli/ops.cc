// tarn ops

#include <utility>

#include "cli/setup.h"
#include "cli/terminal.h"
#include "core/fail.h"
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
  return fmt::format("{}", fmt::join(op.dtypes(), ", "));
}

void print_op(const Op& op) {
  print_line(fmt::format("{}: {}", op.name(), op.summary()));
  Table rows{{"element types", dtypes_of(op)}, {"devices", devices_of(op)}};
  const char* heading = "attributes";
  for (const AttributeField& field : op.fields()) {
    const std::string fallback = field.print(op.defaults());
    rows.push_back(
        {std::exchange(heading, ""), fmt::format("{}: {}{}{}", field.name, field.kind,
                                                 fallback.empty() ? "" : " = ", fallback)});
  }
  print_table(rows);
  print_line("");
}

}  // namespace

ExitStatus execute(const OpsArguments& arguments) {
  // Loading a GPU's back end is what registers its kernels.
  const Device device = executor_options({.device = arguments.device}).device;
  for (const Op* op : default_registry().all()) print_op(*op);
  print_line(fmt::format("ONNX operators: {}", fmt::join(OnnxTable::standard().names(), ", ")));
  if (device.is_cpu()) print_line("CUDA kernels are listed with --device cuda.");
  return ExitStatus::success;
}

}  // namespace tarn::cli
