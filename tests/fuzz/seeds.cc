// Writes the inputs that each fuzzer starts from, into FOLDER/<fuzzer>/, and lists them in
// FOLDER/<fuzzer>.list.

#include <onnx/defs/parser.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>

#include "core/fail.h"
#include "tarn/io/npy.h"
#include "tarn/io/onnx.h"
#include "tarn/io/safetensors.h"
#include "tarn/ops/gradients.h"
#include "tests/fuzz/seed_models.h"

namespace tarn::fuzz {
namespace {

using std::filesystem::path;

void write(const path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
}

void write_npy(const path& folder) {
  for (const DType dtype : all_dtypes) {
    save_npy(Tensor::zeros({2, 3}, dtype), folder / to_string(dtype));
  }
  save_npy(Tensor::scalar(1.0), folder / "scalar");
  // What only NumPy writes: version 2, big-endian and in Fortran order.
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 3), }\n";
  const std::string version_and_length{2, 0, static_cast<char>(header.size()), 0, 0, 0};
  write(folder / "foreign", "\x93NUMPY" + version_and_length + header + std::string(12, 1));
}

void write_safetensors(const path& folder) {
  for (const DType dtype : all_dtypes) {
    save_safetensors({{{"a", Tensor::zeros({2, 3}, dtype)}}}, folder / to_string(dtype));
  }
  save_safetensors({{{"scalar", Tensor::scalar(1.0)}, {"none", Tensor::zeros({0, 3}, DType::int8)}},
                    {{"format", "pt"}}},
                   folder / "several");
}

void write_idx(const path& folder) {
  const std::string bytes{0, 0, 0x08, 1, 0, 0, 0, 3, 7, 8, 9};
  const std::string floats = std::string{0, 0, 0x0D, 2, 0, 0, 0, 2, 0, 0, 0, 1} + "12345678";
  write(folder / "bytes", bytes);
  write(folder / "floats", floats);
  gzFile zipped = gzopen((folder / "zipped").c_str(), "wb");
  gzfwrite(floats.data(), 1, floats.size(), zipped);
  gzclose(zipped);
}

template <class Message>
void parse(Message& message, const std::string& text) {
  const auto status = onnx::OnnxParser::Parse(message, text.c_str());
  if (!status.IsOK()) fail("{}", status.ErrorMessage());
}

std::string bytes_of(const SeedModel& seed, const std::string& function = "") {
  onnx::ModelProto model;
  model.add_opset_import()->set_version(seed.opset);
  parse(*model.mutable_graph(), fmt::format("g ({}) => (float y) {}", seed.inputs, seed.body));
  if (!function.empty()) parse(*model.add_functions(), function);
  return model.SerializeAsString();
}

void write_onnx(const path& folder) {
  int number = 0;
  for (const SeedModel& seed : seed_models)
    write(folder / std::to_string(number++), bytes_of(seed));
  write(folder / "function",
        bytes_of({13, image, "{ a = Leak<k = 2.0>(x) y = Leak(a) }"},
                 "Leak <k> (a) => (b) { c = Neg(a) b = LeakyRelu<alpha : float = @k>(c) }"));
  // Only this one has raw data.
  save_onnx(load_onnx(folder / "6"), folder / "saved");
}

/// In the form that attributes.cc reads.
std::string text_of(const Node& node) {
  std::string text = node.op->name();
  for (const auto& [name, value] : node.op->print(node.attributes)) {
    text += fmt::format("\n{}={}", name, value);
  }
  for (const Symbol& input : node.inputs) {
    const Tensor& constant = input.node().constant;
    text += fmt::format("\n{}:{}:{}:", constant.defined() ? "constant" : "input", input.dtype(),
                        input.shape());
    if (constant.defined()) text += fmt::format(":{}", fmt::join(constant.to_doubles(), ":"));
  }
  return text;
}

/// Each operator on matrices, which suits many, and the nodes of the models and their gradients.
void write_attributes(const path& folder) {
  for (const Op* op : default_registry().all()) {
    std::string text = op->name();
    for (int i = 0; i < op->fewest_inputs(); ++i) text += "\ninput:float32:(2, 3):";
    write(folder / op->name(), text);
  }
  std::map<std::string, int> counts;
  for (const SeedModel& seed : seed_models) {
    const std::string bytes = bytes_of(seed);
    const Model model = load_onnx(std::as_bytes(std::span(bytes)));
    std::vector<Symbol> roots = model.outputs();
    const bool has_gradient = is_floating(model.inputs()[0].dtype());
    if (has_gradient && is_floating(roots[0].dtype())) {
      for (const Symbol& gradient : gradients(model.outputs(), model.inputs())) {
        roots.push_back(gradient);
      }
    }
    const Graph graph(roots);
    for (const Symbol& result : graph.nodes()) {
      const Node& node = result.node();
      if (node.op == nullptr || !result.shape().is_known()) continue;
      const int count = ++counts[node.op->name()];
      if (count <= 3) write(folder / fmt::format("{}-{}", node.op->name(), count), text_of(node));
    }
  }
  for (const std::string text : other_seed_nodes) {
    write(folder / (text.substr(0, text.find('\n')) + "-own"), text);
  }
}

void write_seeds(const path& root) {
  using Writer = void (*)(const path&);
  for (const auto& [fuzzer, writer] : {std::pair<const char*, Writer>{"npy", write_npy},
                                       {"safetensors", write_safetensors},
                                       {"idx", write_idx},
                                       {"onnx", write_onnx},
                                       {"attributes", write_attributes}}) {
    const path folder = root / fuzzer;
    std::filesystem::create_directories(folder);
    writer(folder);
    std::set<std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(folder)) files.insert(file.path());
    write(folder.string() + ".list", fmt::format("{}", fmt::join(files, ",")));
  }
}

}  // namespace
}  // namespace tarn::fuzz

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: fuzz_seeds FOLDER\n");
    return 2;
  }
  tarn::fuzz::write_seeds(argv[1]);
}
