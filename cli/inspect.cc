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
  const std::optional<ValueType> type = imported.type_of(name);
  return type ? to_string(*type) : "?";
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

void print_info(const ModelInfo& info) {
  Table rows{{"name", info.name},
             {"description", info.description},
             {"domain", info.domain},
             {"version", info.version == 0 ? "" : std::to_string(info.version)}};
  for (const auto& [key, value] : info.metadata) rows.push_back({key, value});
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  print_table(rows);
}

void print_ports(const char* title, const std::vector<OnnxDocument::Port>& ports,
                 const OnnxImport& imported) {
  Table rows;
  for (const auto& port : ports) rows.push_back({port.name, type_of(imported, port.name)});
  print_section(title, rows);
}

void print_nodes(const OnnxImport& imported) {
  Table rows;
  for (const Operation& operation : imported.document().operations) {
    std::vector<std::string> types;
    for (const std::string& name : operation.outputs) {
      if (!name.empty()) types.push_back(type_of(imported, name));
    }
    rows.push_back(
        {operation.op_type, operation.name,
         is_supported(operation) ? fmt::format("{}", fmt::join(types, ", ")) : "unsupported",
         fmt::format("{} <- {}", fmt::join(operation.outputs, ", "),
                     fmt::join(operation.inputs, ", "))});
  }
  print_section(fmt::format("Nodes: {}", rows.size()), rows);
}

void print_variables(const Graph& graph, bool trainable) {
  Table rows;
  std::int64_t count = 0;
  std::size_t bytes = 0;
  for (const Symbol& value : graph.nodes()) {
    const Variable* const variable = value.node().variable.get();
    if (variable == nullptr || variable->is_trainable() != trainable) continue;
    rows.push_back({variable->name(), to_string(variable->type())});
    count += variable->type().size();
    bytes += variable->type().bytes();
  }
  if (rows.empty() && !trainable) return;
  print_section(fmt::format("{}: {} values, {}", trainable ? "Parameters" : "Buffers", count,
                            format_bytes(bytes)),
                rows);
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

void print_report(const InspectArguments& arguments, OnnxImport& imported) {
  const OnnxDocument& document = imported.document();
  Table unsupported;
  for (const std::string& item : imported.unsupported()) unsupported.push_back({item});
  const bool can_run = unsupported.empty() && !imported.has_faults();
  const std::string plan = can_run ? describe_plan(imported.model(), arguments.shapes)
                                   : "unknown, because the model cannot run";
  print_heading(arguments.model.path, document);
  print_info(document.info);
  print_ports("Inputs", document.inputs, imported);
  print_ports("Outputs", document.outputs, imported);
  print_nodes(imported);
  const Graph graph(imported.values());
  for (const bool trainable : {true, false}) print_variables(graph, trainable);
  print_section("Planned memory: " + plan, {});
  if (!unsupported.empty()) print_section("Unsupported", unsupported);
}

/// A Graphviz graph. Nodes go by numbers, so names appear only in labels.
class DotWriter {
 public:
  explicit DotWriter(const OnnxImport& imported) : imported_(imported) {}

  void write(const OnnxDocument& document) {
    print_line("digraph model {");
    for (const auto& input : document.inputs) {
      sources_[input.name] = add_node(escaped(input.name), "shape=ellipse");
    }
    for (const Operation& operation : document.operations) add_operation(operation);
    for (const auto& output : document.outputs) {
      add_edge(output.name, add_node(escaped(output.name), "shape=ellipse"));
    }
    print_line("}");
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
    print_line(fmt::format("  n{} [label=\"{}\", {}];", node_count_, label, style));
    return node_count_++;
  }

  void add_edge(const std::string& value, int to) {
    const auto source = sources_.find(value);
    if (source == sources_.end()) return;
    print_line(fmt::format("  n{} -> n{} [label=\" {}\"];", source->second, to,
                           escaped(type_of(imported_, value))));
  }

  const OnnxImport& imported_;
  std::unordered_map<std::string, int> sources_;
  int node_count_ = 0;
};

}  // namespace

ExitStatus execute(const InspectArguments& arguments) {
  const std::filesystem::path path = arguments.model.path;
  with_path(path, [&] {
    OnnxImport imported(parse_onnx(path), {.outputs = arguments.model.outputs});
    if (arguments.dot) {
      DotWriter(imported).write(imported.document());
    } else {
      print_report(arguments, imported);
    }
    if (imported.has_faults()) imported.require_complete();
  });
  return ExitStatus::success;
}

}  // namespace tarn::cli
