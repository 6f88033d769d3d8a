#include "io/files.h"
#include "nn/weight_matching.h"
#include "tarn/ops/unary.h"

namespace tarn::nn {
namespace {

bool fits(const TensorType& given, const TensorType& wanted, Strictness strictness) {
  const bool converts =
      strictness != Strictness::exact && is_floating(given.dtype) && is_floating(wanted.dtype);
  return given.shape == wanted.shape && (given.dtype == wanted.dtype || converts);
}

[[noreturn]] void refuse(const WeightReport& report, const std::vector<std::string>& differences) {
  std::vector<std::string> parts;
  const auto list = [&](const char* title, const std::vector<std::string>& names) {
    if (!names.empty()) parts.push_back(fmt::format("{}: {}", title, fmt::join(names, ", ")));
  };
  list("missing", report.missing);
  list("mismatched", differences);
  list("unused", report.unused);
  fail("the tensors do not fit the model; {}", fmt::join(parts, "; "));
}

}  // namespace

Safetensors snapshot(std::span<const Symbol> variables) {
  Safetensors contents;
  for (const Symbol& symbol : variables) {
    const Variable& variable = *symbol.node().variable;
    contents.tensors.emplace(variable.name(), variable.value());
  }
  return contents;
}

WeightReport assign_by_name(std::span<const Symbol> variables, const Safetensors& contents,
                            Strictness strictness) {
  WeightReport report;
  std::map<std::string, Tensor> left = contents.tensors;
  std::vector<std::string> differences;
  std::vector<std::pair<Variable*, Tensor>> matches;
  for (const Symbol& symbol : variables) {
    Variable& variable = *symbol.node().variable;
    const auto found = left.extract(variable.name());
    if (found.empty()) {
      report.missing.push_back(variable.name());
    } else if (fits(found.mapped().type(), variable.type(), strictness)) {
      matches.emplace_back(&variable, found.mapped());
    } else {
      report.mismatched.push_back(variable.name());
      differences.push_back(fmt::format("{} is {} in the file but {} in the model", variable.name(),
                                        found.mapped().type(), variable.type()));
    }
  }
  for (const auto& [name, tensor] : left) {
    if (!name.ends_with("num_batches_tracked")) report.unused.push_back(name);
  }
  if ((strictness != Strictness::none && matches.size() < variables.size()) ||
      (strictness == Strictness::exact && !report.unused.empty())) {
    refuse(report, differences);
  }
  for (const auto& [variable, value] : matches) {
    variable->assign(cast(value, variable->type().dtype));
  }
  return report;
}

WeightReport load_weights(const Model& model, const std::filesystem::path& path,
                          const LoadWeightsOptions& options) {
  const Safetensors contents = load_safetensors(path);
  const Strictness strictness = options.strict ? Strictness::every_variable : Strictness::none;
  return with_path(path, [&] { return assign_by_name(model.variables(), contents, strictness); });
}

void save_weights(const Model& model, const std::filesystem::path& path) {
  save_safetensors(snapshot(model.variables()), path);
}

}  // namespace tarn::nn
