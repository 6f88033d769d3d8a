// A small file must not cost much memory or time.

#include "core/fail.h"
#include "tarn/io/onnx.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"

namespace tarn::test {
namespace {

class OnnxLimits : public WithFolder {
 protected:
  /// A field of the wire format with these contents.
  static std::string field(int number, const std::string& contents) {
    std::string bytes(1, static_cast<char>(number << 3 | 2));
    std::size_t rest = contents.size();
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    return bytes + static_cast<char>(rest) + contents;
  }

  /// `y` is the sum of `count` values, each of which `part` makes of its number.
  static std::string summing(int count, const std::function<std::string(int)>& part) {
    std::string parts;
    std::string sum = R"(node { op_type: "Sum" output: "y" )";
    for (int i = 0; i < count; ++i) {
      parts += part(i);
      sum += fmt::format("input: \"v{}\" ", i);
    }
    return onnx_model(13, "(float[1] x) => (float y) {}", "graph {" + parts + sum + "}}");
  }

  /// Floats that fill the file "data".
  std::string external(const std::string& name) const {
    return fmt::format(R"(initializer {{ name: "{}" data_type: 1 dims: {} data_location: EXTERNAL
                                         external_data {{ key: "location" value: "data" }} }})",
                       name, std::filesystem::file_size(data_) / sizeof(float));
  }

  auto loading_file(const std::string& bytes) const {
    return [path = write("model.onnx", bytes)] { load_onnx(path); };
  }

 private:
  std::filesystem::path data_ = write("data", std::string(1 << 20, 0));
};

TEST_F(OnnxLimits, NodesAreCountedBeforeTheyAreParsed) {
  std::string nodes;
  for (int i = 0; i < 2000; ++i) nodes += field(1, "damaged");
  const MemoryLimit limit(1 << 20);
  EXPECT_THAT(loading_file(field(7, nodes)), FailsWith("out of memory", "2000 nodes"));
}

TEST_F(OnnxLimits, SubgraphsCannotOverflowTheStack) {
  std::string graph;
  for (int i = 0; i < 2000; ++i) graph = field(1, field(5, field(6, graph)));
  EXPECT_THAT(loading_file(field(7, graph)), FailsWith("damaged"));
}

TEST_F(OnnxLimits, OneStretchOfDataCannotBecomeManyTensors) {
  const auto shared = [&](int i) { return external(fmt::format("v{}", i)); };
  EXPECT_THAT(loading_file(summing(100, shared)), FailsWith("tensors would make"));
  const auto copied = [&](int i) {
    return (i == 0 ? external("w") : "") +
           fmt::format(R"(node {{ op_type: "Identity" input: "w" output: "v{}" }})", i);
  };
  EXPECT_THAT(loading_file(summing(100, copied)), FailsWith("tensors would make"));

  const MemoryLimit limit(3 << 20);
  loading_file(summing(3, shared))();
  EXPECT_THAT(loading_file(summing(4, shared)), FailsWith("out of memory", "sum of the weights"));
}

TEST_F(OnnxLimits, LargeConstantsAreNotComputed) {
  const MemoryLimit limit(1 << 20);
  const Model model = load_bytes(onnx_model(13, R"(() => (int64 y)
      <int64[1] s = {1000000000000}, int64 a = {0}, int64 b = {1000000000000}, int64 c = {1}> {
        f = ConstantOfShape<value = int64[1] {1}>(s) r = Range(a, b, c) y = Add(f, r) })"));
  EXPECT_EQ(model.outputs()[0].shape(), Shape{1'000'000'000'000});
}

TEST_F(OnnxLimits, RowsAreNotTriedAfterManyFaults) {
  const auto faulty = [](int i) {
    return fmt::format(R"(node {{ op_type: "MatMul" input: "x" output: "v{}" }})", i);
  };
  EXPECT_THAT(loading_file(summing(120, faulty)), FailsWith("at least 95 more"));
}

TEST_F(OnnxLimits, TheNameOfADimensionIsCut) {
  const std::string name(1000, 'n');
  const Model model = load_bytes(onnx_model(13, "(float[" + name + "] x) => (float x) {}"));
  EXPECT_EQ(model.inputs()[0].shape()[0].name(), name.substr(0, 128));
}

}  // namespace
}  // namespace tarn::test
