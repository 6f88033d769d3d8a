// Files as they come: external data, functions, chosen outputs, roles, and files of other kinds.

#include "core/fail.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/registry.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

using Values = std::vector<double>;
using Names = std::vector<std::string>;
using namespace std::string_literals;

Values result_of(const Model& model) {
  return Executor(model).run(Tensor::from<float>({2}, {1, -2}))[0].to_doubles();
}

std::string bytes_of(std::vector<float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

class OnnxFiles : public WithFolder {
 protected:
  /// Adds to `x` the weights that these `external_data` entries describe.
  static std::string adding(const std::string& location, const std::string& more = "",
                            const std::string& dims = "2") {
    return onnx_model(13, "(float[2] x) => (float y) { y = Add(x, w) }",
                      fmt::format(R"(graph {{ initializer {{ name: "w" data_type: 1 dims: {}
                        data_location: EXTERNAL external_data {{ key: "location" value: "{}" }} {} }} }})",
                                  dims, location, more));
  }

  auto loading(const std::string& bytes) const {
    return [path = write("model/m.onnx", bytes)] { return load_onnx(path); };
  }

  const std::filesystem::path data = write("model/sub/w.bin", bytes_of({10, 20, 30}));
};

TEST_F(OnnxFiles, ReadsExternalDataAndThenNeedsNoFile) {
  const Model whole = loading(adding("sub/w.bin"))();
  const Model shifted = loading(adding("./sub/w.bin", R"(external_data { key: "offset" value: "4" }
                                            external_data { key: "length" value: "8" })"))();
  write("model/sub/w.bin", "");
  write("model/m.onnx", "");
  EXPECT_EQ(result_of(whole), (Values{11, 18}));
  EXPECT_EQ(result_of(shifted), (Values{21, 28}));
}

TEST_F(OnnxFiles, FollowsTheLinksOfAHuggingFaceCache) {
  write("blobs/a", adding("w.bin"));
  write("blobs/b", bytes_of({10, 20}));
  std::filesystem::create_symlink("../blobs/a", folder / "model/linked.onnx");
  std::filesystem::create_symlink("../blobs/b", folder / "model/w.bin");
  EXPECT_EQ(result_of(load_onnx(folder / "model/linked.onnx")), (Values{11, 18}));
}

TEST_F(OnnxFiles, ReadsPastFourGigabytes) {
  std::filesystem::resize_file(data, std::uintmax_t{5} << 30);
  const auto far = adding("sub/w.bin", R"(external_data { key: "offset" value: "4294967296" })");
  EXPECT_EQ(result_of(loading(far)()), (Values{1, -2}));
}

TEST_F(OnnxFiles, NeedsAFolderForAModelInMemory) {
  const std::string bytes = adding("w.bin");
  EXPECT_THAT([&] { load_bytes(bytes); }, FailsWith("w.bin", "external_data_folder"));
  const OnnxOptions options{.external_data_folder = data.parent_path()};
  EXPECT_EQ(result_of(load_onnx(std::as_bytes(std::span(bytes)), options)), (Values{11, 18}));
}

TEST_F(OnnxFiles, RefusesBadExternalData) {
  write("outside.bin", bytes_of({1, 2}));
  for (const std::string& location : {data.string(), "../outside.bin"s, "sub/../../outside.bin"s}) {
    EXPECT_THAT(loading(adding(location)), FailsWith("\"w\"", "within the model's folder"));
  }
  EXPECT_THAT(loading(adding("")), FailsWith("no location"));
  EXPECT_THAT(loading(adding("absent.bin")), FailsWith("absent.bin", "No such"));
  EXPECT_THAT(loading(adding("sub")), FailsWith("directory"));
  EXPECT_THAT(loading(adding("sub/w.bin", "", "[1000000, 1000000]")),
              FailsWith("has 12 bytes", "4000000000000"));
  EXPECT_THAT(loading(adding("sub/w.bin", R"(external_data { key: "offset" value: "-4" })")),
              FailsWith("offset \"-4\""));
  EXPECT_THAT(loading(adding("sub/w.bin", R"(external_data { key: "length" value: "12" })")),
              FailsWith("needs 8 bytes", "holds 12"));
  write("model/lfs.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n");
  EXPECT_THAT(loading(adding("lfs.bin")), FailsWith("lfs.bin", "Git LFS pointer"));
}

TEST_F(OnnxFiles, NamesFilesOfOtherKinds) {
  EXPECT_THAT(loading("version https://git-lfs.github.com/spec/v1\n"), FailsWith("Git LFS"));
  EXPECT_THAT(loading("PK\x03\x04......archive/data.pkl"), FailsWith("PyTorch checkpoint"));
  EXPECT_THAT(loading("\x0A\x10\x0A\x01x\x12\x0BPlaceholder"), FailsWith("TensorFlow graph"));
  EXPECT_THAT(loading("\x08\x01\x12\x04\x0A\x02\x22\x00"s), FailsWith("TensorFlow graph"));
  // A graph whose initializer's data claims 2 GB.
  EXPECT_THAT(loading("\x08\x08\x3A\x08\x2A\x06\x4A\xF0\xFF\xFF\xFF\x07"), FailsWith("damaged"));
}

std::string call(const std::string& function, const std::string& input, const std::string& output,
                 const std::string& more = "") {
  return fmt::format(R"(node {{ domain: "f" op_type: "{}" input: "{}" output: "{}" {} }})",
                     function, input, output, more);
}

std::string function(const std::string& name, const std::string& body) {
  return fmt::format(R"(functions {{ domain: "f" name: "{}" input: "a" output: "b" {} }})", name,
                     body);
}

std::string calling(const std::string& nodes, const std::string& functions) {
  return onnx_model(13, "(float[2] x) => (float y) {" + nodes + "}",
                    R"(opset_import { domain: "f" version: 1 })" + functions);
}

TEST(OnnxFunctions, NestAndPassAttributesOn) {
  const std::string functions =
      function("Leak", R"(attribute: "k" node { op_type: "LeakyRelu" input: "a" output: "b"
                            attribute { name: "alpha" type: FLOAT ref_attr_name: "k" } })") +
      function("Twice", R"(attribute: "slope")" + call("Leak", "t", "b", R"(attribute {
                             name: "k" type: FLOAT f: 3 })") +
                            call("Leak", "a", "t", R"(attribute {
                             name: "k" type: FLOAT ref_attr_name: "slope" })"));
  const auto run = [&](const char* nodes) {
    return result_of(load_bytes(calling(nodes, functions)));
  };
  EXPECT_EQ(run("t = f.Twice<slope = 2.0>(x) y = f.Twice<slope = 5.0>(t)"), (Values{1, -180}));
  EXPECT_FLOAT_EQ(run("y = f.Twice(x)")[1], -0.06);
  EXPECT_THAT([&] { run("y = f.Twice<k = 1.0>(x)"); }, FailsWith("f.Twice", "no attribute k"));
  EXPECT_THAT([&] { run("y = f.Twice(x, x)"); }, FailsWith("only 1 input"));
}

TEST(OnnxFunctions, GiveWayToARow) {
  const std::string bytes = calling("y = f.Same(x)", R"(
      functions { domain: "f" name: "Same" input: "a" output: "a" })");
  EXPECT_EQ(result_of(load_bytes(bytes)), (Values{1, -2}));
  OnnxOptions options;
  options.operators.add("f.Same", [](OnnxNode& node) { return call_op("Neg", {}, node.input(0)); });
  EXPECT_EQ(result_of(load_onnx(std::as_bytes(std::span(bytes)), options)), (Values{-1, 2}));
}

TEST(OnnxFunctions, MayNotRecurseOrExplode) {
  const std::string loop = function("A", call("B", "a", "b")) + function("B", call("A", "a", "b"));
  EXPECT_THAT([&] { load_bytes(calling("y = f.A(x)", loop)); }, FailsWith("f.A calls itself"));
  std::string doubling;
  const std::string long_name = fmt::format("name: \"{:x<20000}\"", "");
  for (int i = 0; i < 40; ++i) {
    const std::string next = fmt::format("F{}", i + 1);
    doubling +=
        function(fmt::format("F{}", i), call(next, "a", "t", long_name) + call(next, "t", "b"));
  }
  EXPECT_THAT([&] { load_bytes(calling("y = f.F0(x)", doubling)); }, FailsWith("expand to more"));
}

TEST(OnnxFunctions, MayNotMultiplyOneLongName) {
  const std::string name(1 << 20, 'n');
  std::string inputs;
  for (int i = 0; i < 1000; ++i) inputs += R"(input: "a" )";
  const std::string sum = function("F", R"(node { op_type: "Sum" output: "b" )" + inputs + "}");
  const std::string bytes = calling("", sum + "graph {" + call("F", name, "y") + "}");
  EXPECT_THAT([&] { load_bytes(bytes); }, FailsWith("expand to more"));
}

TEST(OnnxFunctions, NestToALimit) {
  const auto nested = [](int depth) {
    std::string functions = function("F1", R"(node { op_type: "Neg" input: "a" output: "b" })");
    for (int i = 2; i <= depth; ++i) {
      functions += function(fmt::format("F{}", i), call(fmt::format("F{}", i - 1), "a", "b"));
    }
    return load_bytes(calling(fmt::format("y = f.F{}(x)", depth), functions));
  };
  EXPECT_EQ(result_of(nested(100)), (Values{-1, 2}));
  EXPECT_THAT([&] { nested(101); }, FailsWith("nested more than 100"));
}

TEST(OnnxOutputs, DropAllThatTheyDoNotNeed) {
  const std::string bytes = onnx_model(13, R"((float[2] x, string[1] text) => (float y) {
      a = Neg(x) b = Relu(a) c = Cast<to = 17>(a) y = NonMaxSuppression(b, c, text) })");
  EXPECT_THAT([&] { load_bytes(bytes); },
              FailsWith("operator NonMaxSuppression", "type string", "type float8e4m3fn"));
  const Model model = load_onnx(std::as_bytes(std::span(bytes)), {.outputs = {"b", "a"}});
  EXPECT_EQ(result_of(model), (Values{0, 2}));
  EXPECT_EQ(model.output_name(1), "a");
}

Names variables_of(const Model& model, bool trainable) {
  Names names;
  for (const Symbol& value : model.variables()) {
    if (value.node().variable->is_trainable() == trainable) names.push_back(value.name());
  }
  std::ranges::sort(names);
  return names;
}

TEST(OnnxRoles, TrainOnlyWeights) {
  OnnxOptions options;
  options.operators.add("Track", [](OnnxNode& node) {
    return call_op("Sub", {}, node.input(0), node.input(1, OnnxRole::buffer));
  });
  const std::string bytes = onnx_model(13, R"((float[2] x) => (float y)
      <float[2] ones = {1.0, 1.0}, float[2] mean = {1.0, 2.0}, float[1] half = {0.5},
       float low = {-9.0}, float[1] bias = {4.0}> {
        gain = Identity(ones)
        a = Sub(x, mean) b = Mul(a, half) c = Clip(b, low) d = Add(c, bias) e = Mul(d, gain)
        f = Track(e, ones) g = Track(f, ones) y = Add(g, ones) })");
  const Model model = load_onnx(std::as_bytes(std::span(bytes)), options);
  EXPECT_EQ(variables_of(model, true), (Names{"bias", "gain", "ones#3"}));
  EXPECT_EQ(variables_of(model, false), (Names{"ones", "ones#2"}));
  EXPECT_EQ(result_of(model), (Values{3, 1}));
}

TEST(OnnxRoles, ReachThroughACast) {
  const Model model = load_bytes(onnx_model(15, R"((float[1,2] x) => (float y)
      <double[2] scale = {1.0, 2.0}, double[2] mean = {1.0, 0.0}, double[2] shift = {1.0, 1.0},
       double[2] var = {4.0, 1.0}> {
        s = Cast<to = 1>(scale) m = Cast<to = 1>(mean) v = Cast<to = 1>(var) t = Cast<to = 1>(shift)
        a = BatchNormalization<epsilon = 0.0>(x, s, s, m, v) y = Sub(a, t) })"));
  EXPECT_EQ(variables_of(model, true), Names{"scale"});
  EXPECT_EQ(variables_of(model, false), (Names{"mean", "var"}));
  EXPECT_EQ(model.value("m").dtype(), DType::float32);
  EXPECT_EQ(Executor(model).run(Tensor::from<float>({1, 2}, {5, 3}))[0].to_doubles(),
            (Values{2, 7}));
}

TEST(OnnxRoles, AFileInTrainingModeCanEvaluate) {
  for (const auto& [opset, norm] :
       {std::pair{13, "a, m, v, sm, sv = BatchNormalization<epsilon = 0.0>"},
        {17, "a, m, v = BatchNormalization<epsilon = 0.0, training_mode = 1>"}}) {
    const std::string bytes = onnx_model(
        opset, std::string(R"((float[1,2] x) => (float y)
        <float[2] scale = {1.0, 2.0}, float[2] bias = {0.0, 1.0}, float[2] mean = {1.0, 0.0},
         float[2] var = {4.0, 1.0}, float ratio = {0.5}, bool trains = {1}> {)") +
                   norm + "(x, scale, bias, mean, var) y, mask = Dropout(a, ratio, trains) }");
    const Model model = load_onnx(std::as_bytes(std::span(bytes)), {.ignore_training_mode = true});
    EXPECT_EQ(variables_of(model, false), (Names{"mean", "var"}));
    EXPECT_EQ(Executor(model).run(Tensor::from<float>({1, 2}, {5, 3}))[0].to_doubles(),
              (Values{2, 7}));
  }
}

}  // namespace
}  // namespace tarn::test
