// tarn inspect

#include <unordered_map>

#include "cli/setup.h"
#include "cli/terminal.h"
#include "io/files.h"
#include "io/onnx/import.h"

namespace tarn::cli {
namespace {

using Operation = OnnxDocument::Operation;

std::string type_of(const OnnxImport& imported, const std::string& name) {
  const Symbol& value = imported.value(name);
  return value.defined() ? to_string(value.type()) : "?";
}

bool is_supported(const Operation& operation) {
  return OnnxTable::standard().find(operation.op_type) != nullptr;
}

void print_section(const std::string& title, const Table& rows) {
  print_line("");
  print_line(title);
  print_table(rows);
}

void print_heading(const std::string& path, const OnnxDocument& document) {
  std::string heading = path;
  for (const auto& [domain, version] : document.opsets) {
    heading += fmt::format(", {} {}", domain.empty() ? "opset" : domain, version);
  }
  print_line(document.producer.empty() ? heading : heading + ", from " + document.producer);
}

void print_interface(const OnnxDocument& document, const OnnxImport& imported) {
  Table inputs;
  for (const auto& input : document.inputs) {
    inputs.push_back({input.name, type_of(imported, input.name)});
  }
  print_section("Inputs", inputs);
  Table outputs;
  for (const std::string& name : document.outputs)
    outputs.push_back({name, type_of(imported, name)});
  print_section("Outputs", outputs);
}

void print_nodes(const OnnxImport& imported) {
  Table rows;
  for (const Operation* operation : imported.operations()) {
    std::vector<std::string> types;
    for (const std::string& name : operation->outputs) {
      if (!name.empty()) types.push_back(type_of(imported, name));
    }
    rows.push_back(
        {operation->op_type, operation->name,
         is_supported(*operation) ? fmt::format("{}", fmt::join(types, ", ")) : "unsupported",
         fmt::format("{} <- {}", fmt::join(operation->outputs, ", "),
                     fmt::join(operation->inputs, ", "))});
  }
  print_section(fmt::format("Nodes: {}", rows.size()), rows);
}

void print_parameters(const OnnxDocument& document) {
  Table rows;
  std::int64_t count = 0;
  std::size_t bytes = 0;
  for (const auto& [name, value] : document.initializers) {
    if (!value.defined() || !is_floating(value.dtype())) continue;
    rows.push_back({name, to_string(value.type())});
    count += value.size();
    bytes += value.bytes();
  }
  print_section(fmt::format("Parameters: {} values, {}", count, format_bytes(bytes)), rows);
}

std::string describe_plan(const Model& model, const std::vector<std::string>& shapes) {
  try {
    const std::vector<TensorType> types = input_types(model, shapes);
    const PlanSummary plan = Executor(model).prepare(types);
    return fmt::format("{} for {} kernel(s), with the input(s) [{}]",
                       format_bytes(plan.arena_bytes), plan.kernel_count, fmt::join(types, ", "));
  } catch (const Error& error) {
    // A model may leave its sizes open, but sizes that the user gives must be right.
    if (!shapes.empty()) throw;
    return fmt::format("unknown, because {}", error.what());
  }
}

void print_report(const InspectArguments& arguments, const OnnxDocument& document,
                  const OnnxImport& imported) {
  Table unsupported;
  for (const std::string& item : imported.unsupported()) unsupported.push_back({item});
  const std::string plan = unsupported.empty() ? describe_plan(imported.model(), arguments.shapes)
                                               : "unknown, because the model cannot run";
  print_heading(arguments.model, document);
  print_interface(document, imported);
  print_nodes(imported);
  print_parameters(document);
  print_section("Planned memory: " + plan, {});
  if (!unsupported.empty()) print_section("Unsupported", unsupported);
}

/// A Graphviz graph. Nodes go by numbers, so names appear only in labels.
class DotWriter {
 public:
  explicit DotWriter(const OnnxImport& imported) : imported_(imported) {}

  void write(const OnnxDocument& document) {
    fmt::print("digraph model {{\n");
    for (const auto& input : document.inputs) {
      sources_[input.name] = add_node(escaped(input.name), "shape=ellipse");
    }
    for (const Operation* operation : imported_.operations()) add_operation(*operation);
    for (const std::string& name : document.outputs) {
      add_edge(name, add_node(escaped(name), "shape=ellipse"));
    }
    fmt::print("}}\n");
  }

 private:
  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : printable(text)) {
      if (c == '"' || c == '\\') result += '\\';
      result += c;
      if (c == '&') result += "amp;";
    }
    return result;
  }

  /// Weights are lines of the node's label.
  void add_operation(const Operation& operation) {
    std::string label = escaped(operation.op_type + " " + operation.name);
    for (const std::string& name : operation.inputs) {
      if (name.empty() || sources_.contains(name)) continue;
      label += "\\n" + escaped(name + ": " + type_of(imported_, name));
    }
    const int node =
        add_node(label, is_supported(operation) ? "shape=box" : "shape=box, color=red");
    for (const std::string& name : operation.inputs) add_edge(name, node);
    for (const std::string& name : operation.outputs) {
      if (!name.empty()) sources_[name] = node;
    }
  }

  int add_node(const std::string& label, const char* style) {
    fmt::print("  n{} [label=\"{}\", {}];\n", node_count_, label, style);
    return node_count_++;
  }

  void add_edge(const std::string& value, int to) {
    const auto source = sources_.find(value);
    if (source == sources_.end()) return;
    fmt::print("  n{} -> n{} [label=\" {}\"];\n", source->second, to,
               escaped(type_of(imported_, value)));
  }

  const OnnxImport& imported_;
  std::unordered_map<std::string, int> sources_;
  int node_count_ = 0;
};

}  // namespace

ExitStatus execute(const InspectArguments& arguments) {
  with_path(arguments.model, [&] {
    OnnxDocument document = parse_onnx(std::filesystem::path(arguments.model));
    const OnnxImport imported(document, OnnxTable::standard());
    if (arguments.dot) return DotWriter(imported).write(document);
    print_report(arguments, document, imported);
  });
  return ExitStatus::success;
}

}  // namespace tarn::cli
