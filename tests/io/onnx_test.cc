#include "tarn/io/onnx.h"

#include "core/fail.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

using Values = std::vector<double>;

Model load(int opset, const std::string& graph, const std::string& additions = "") {
  return load_bytes(onnx_model(opset, graph, additions));
}

/// For EXPECT_THAT: loads a graph from an `x` of shape (1, 1, 5) to `y`.
auto loading(int opset, const std::string& nodes, const std::string& additions = "") {
  return [=] { return load(opset, "(float[1,1,5] x) => (float y) {" + nodes + "}", additions); };
}

/// The `y` that such a graph gives for 1, -2, 3, -4, 5.
Values result_of(int opset, const std::string& nodes, const std::string& additions = "") {
  const Tensor x = Tensor::from<float>({1, 1, 5}, {1, -2, 3, -4, 5});
  return Executor(loading(opset, nodes, additions)()).run(x)[0].to_doubles();
}

TEST(OnnxPooling, PadsAndRoundsAsTheAttributesSay) {
  const auto max_pool = [](const std::string& more) {
    return result_of(12, "y = MaxPool<kernel_shape = [2], strides = [2]" + more + ">(x)");
  };
  EXPECT_EQ(max_pool(""), (Values{1, 3}));
  EXPECT_EQ(max_pool(", ceil_mode = 1"), (Values{1, 3, 5}));
  EXPECT_EQ(max_pool(", ceil_mode = 1, pads = [1, 1]"), (Values{1, 3, 5}));
  EXPECT_EQ(max_pool(", dilations = [2]"), (Values{3, 5}));
  EXPECT_EQ(max_pool(R"(, auto_pad = "VALID")"), (Values{1, 3}));
  EXPECT_EQ(max_pool(R"(, auto_pad = "VALID", ceil_mode = 1)"), (Values{1, 3, 5}));

  const auto average = [](const std::string& more) {
    return result_of(19, "y = AveragePool<kernel_shape = [2], strides = [2]" + more + ">(x)");
  };
  EXPECT_EQ(average(", pads = [1, 0]"), (Values{1, 0.5, 0.5}));
  EXPECT_EQ(average(", pads = [1, 0], count_include_pad = 1"), (Values{0.5, 0.5, 0.5}));
  EXPECT_EQ(average(R"(, auto_pad = "SAME_LOWER", pads = [0, 0])"), (Values{1, 0.5, 0.5}));
  EXPECT_EQ(average(R"(, auto_pad = "SAME_UPPER", ceil_mode = 1)"), (Values{-0.5, -0.5, 5}));
}

TEST(OnnxPooling, ReadsTheExponentOfEachOpset) {
  EXPECT_EQ(result_of(1, "y = LpPool<kernel_shape = [4], p = 1.0>(x)"), (Values{10, 14}));
  EXPECT_EQ(result_of(2, "y = GlobalLpPool<p = 1>(x)"), Values{15});
  EXPECT_FLOAT_EQ(result_of(18, "y = LpPool<kernel_shape = [2]>(x)")[2], 5);
  EXPECT_THAT(loading(2, "y = GlobalLpPool<p = 1.5>(x)"),
              FailsWith("attribute p", "must be an integer, but is a float"));
}

TEST(OnnxPooling, UnpoolsWithItsIndices) {
  EXPECT_EQ(result_of(11, R"(m, i = MaxPool<kernel_shape = [2], strides = [2]>(x)
                             y = MaxUnpool<kernel_shape = [2], strides = [2]>(m, i))"),
            (Values{1, 0, 3, 0}));
}

TEST(OnnxPooling, RefusesWhatItsOpsetLacks) {
  EXPECT_THAT(loading(9, "y = MaxPool<kernel_shape = [2], ceil_mode = 1>(x)"),
              FailsWith("MaxPool", "\"y\"", "attribute ceil_mode", "opset 9"));
  EXPECT_THAT(loading(18, "y = AveragePool<kernel_shape = [2], dilations = [2]>(x)"),
              FailsWith("attribute dilations"));
  EXPECT_THAT(loading(7, "y, i = MaxPool<kernel_shape = [2]>(x)"), FailsWith("output 1 (\"i\")"));
  EXPECT_THAT(loading(12, "y = GlobalMaxPool(x, x)"), FailsWith("input 1 (\"x\")"));
}

TEST(OnnxPooling, NamesBadAttributes) {
  const auto max_pool = [](const std::string& more) {
    return loading(12, "y = MaxPool<kernel_shape = [2], " + more + ">(x)");
  };
  EXPECT_THAT(loading(12, "y = MaxPool(x)"), FailsWith("kernel_shape is missing"));
  EXPECT_THAT(max_pool("strides = [0]"), FailsWith("MaxPool", "strides = (0)", "below 1"));
  EXPECT_THAT(max_pool("strides = 2"), FailsWith("strides", "a list of integers"));
  EXPECT_THAT(max_pool("pads = [1]"), FailsWith("pads (1)"));
  EXPECT_THAT(max_pool("pads = [0, -1]"), FailsWith("pads (0, -1)"));
  EXPECT_THAT(max_pool("ceil_mode = 2"), FailsWith("ceil_mode", "0 or 1, but is 2"));
  EXPECT_THAT(max_pool("kernel_shape = [3]"), FailsWith("kernel_shape", "twice"));
  EXPECT_THAT(max_pool(R"(auto_pad = "SAME")"), FailsWith("auto_pad is \"SAME\""));
  EXPECT_THAT(max_pool(R"(auto_pad = "VALID", pads = [1, 1])"), FailsWith("pads (1, 1)", "VALID"));
}

TEST(OnnxImport, RunsASmallNetworkWhoseNodesAreOutOfOrder) {
  const std::string weights = R"(graph {
    initializer { name: "w" data_type: 1 dims: [1, 1, 2] float_data: [1, 10] }
    initializer { name: "shape" data_type: 7 dims: 2 int64_data: [2, -1] }
    input { name: "w" type { tensor_type { elem_type: 1 } } }
    node { op_type: "Conv" name: "conv" input: ["x", "w", ""] output: "c" } })";
  const std::string nodes = R"(y = MatMul(r, v)
                               r = Reshape(c, shape)
                               v = Constant<value_floats = [1.0, -1.0]>())";
  EXPECT_EQ(result_of(13, nodes, weights), (Values{-19 - 28, -37 - 46}));

  const Model model = loading(13, nodes, weights)();
  EXPECT_EQ(model.inputs().size(), 1);
  ASSERT_EQ(model.variables().size(), 1);
  EXPECT_TRUE(model.variable("w").is_trainable());
}

TEST(OnnxImport, KeepsNamesAndOpenDimensions) {
  const Model model = load(13, "(float[batch,3] x) => (float y, float x) { y = Identity(x) }", R"(
    graph {
      input { name: "any" type { tensor_type { elem_type: 9 } } }
      input { name: "open" type { tensor_type { elem_type: 10 shape { dim {} dim { dim_value: -1 } } } } }
    })");
  EXPECT_EQ(model.inputs()[0].shape(), (Shape{"batch", 3}));
  EXPECT_EQ(to_string(model.inputs()[1].type()), "bool (...)");
  EXPECT_EQ(to_string(model.inputs()[2].type()), "float16 (?, ?)");
  EXPECT_EQ(model.output_name(0), "y");
  EXPECT_EQ(model.output_name(1), "x");
}

TEST(OnnxImport, TakesRowsFromTheCaller) {
  OnnxOptions options;
  options.operators.add("com.example.Pass", [](OnnxNode& node) { return node.input(0); });
  const std::string bytes = onnx_model(13, "(float[2] x) => (float y) { y = com.example.Pass(x) }",
                                       R"(opset_import { domain: "com.example" version: 1 })");
  const Model model = load_onnx(std::as_bytes(std::span(bytes)), options);
  EXPECT_EQ(model.inputs()[0].name(), "x");
  EXPECT_EQ(model.output_name(0), "y");
  EXPECT_THAT([&] { load_bytes(bytes); }, FailsWith("operator com.example.Pass"));
}

TEST(OnnxImport, ListsAllThatIsUnsupportedAtOnce) {
  EXPECT_THAT(loading(99, "a = Warp(x) b = Cast<to = 19>(a) y = Bend(b, far, text)", R"(graph {
                input { name: "text" type { tensor_type { elem_type: 8 } } }
                initializer { name: "far" data_type: 14 } })"),
              FailsWith("operators Bend, Warp", "element type string", "complex64", "float8e5m2",
                        "opset 99"));
}

TEST(OnnxImport, NamesFaultsInTheGraph) {
  EXPECT_THAT(loading(13, "y = Identity(a) a = Identity(y)"), FailsWith("cycle", "\"y\""));
  EXPECT_THAT(loading(13, "y = Identity(ghost)"), FailsWith("Identity", "input \"ghost\""));
  EXPECT_THAT(loading(13, "z = Identity(x)"), FailsWith("output \"y\""));
  EXPECT_THAT(loading(13, "y = Identity(x) y = Identity(x)"), FailsWith("two values", "\"y\""));
  EXPECT_THAT(loading(13, "y = MatMul(x)"), FailsWith("MatMul", "input 1 is missing"));
  EXPECT_THAT(loading(13, "y = a.b.C(x)"), FailsWith("no opset for domain \"a.b\""));
  EXPECT_THAT(loading(13, "y = Constant<value_string = \"a\">()"), FailsWith("value_string"));
  EXPECT_THAT(loading(13, "y = Identity(x)", R"(graph { initializer {
                name: "w" data_type: 1 dims: [1000000, 1000000] raw_data: "1234" } })"),
              FailsWith("initializer \"w\"", "4000000000000 bytes", "holds 4"));
  EXPECT_THAT([] { load_bytes("\x08\x08"); }, FailsWith("no graph"));
  EXPECT_THAT([] { load_bytes("hello, world"); }, FailsWith("not an ONNX model"));
}

TEST(OnnxImport, NamesWhatIsWrongWithTheCountOfASplit) {
  EXPECT_THAT(loading(18, "y, a, b = Split<axis = 2, num_outputs = 2>(x)"),
              FailsWith("3 outputs", "num_outputs is 2"));
  EXPECT_THAT(loading(18, "y = Split<axis = 2, num_outputs = 1000000>(x)"),
              FailsWith("1 outputs", "num_outputs is 1000000"));
  EXPECT_THAT(loading(18,
                      "s = Constant<value = int64[2] {2, 3}>() "
                      "y, a = Split<axis = 2, num_outputs = 2>(x, s)"),
              FailsWith("either sizes or num_outputs"));
}

TEST(OnnxImport, IgnoresTheHintsOfTheFirstOpsets) {
  EXPECT_EQ(result_of(1, "y = Dropout<consumed_inputs = [0]>(x)"), (Values{1, -2, 3, -4, 5}));
  EXPECT_THAT(loading(6, "y = Relu<consumed_inputs = [0]>(x)"), FailsWith("consumed_inputs"));
}

TEST(OnnxImport, TakesAVeryLongChainInReverseOrder) {
  constexpr int length = 20'000;
  std::string nodes = fmt::format("y = Identity(v{})\n", length);
  for (int i = length; i > 0; --i) nodes += fmt::format("v{} = Identity(v{})\n", i, i - 1);
  EXPECT_EQ(loading(13, nodes + "v0 = Identity(x)")().graph().nodes().size(), length + 3);
}

class OnnxTensor : public WithFolder {
 protected:
  Tensor load_text(const std::string& text) const {
    return load_onnx_tensor(write("tensor.pb", onnx_tensor(text)));
  }
};

TEST_F(OnnxTensor, ReadsEveryTypeFromItsTypedField) {
  struct Case {
    DType dtype;
    const char* text;
    Values expected;
  };
  for (const auto& [dtype, text, expected] :
       std::vector<Case>{{DType::float32, "1 float_data: [1.5, -2]", {1.5, -2}},
                         {DType::uint8, "2 int32_data: [1, 255]", {1, 255}},
                         {DType::int8, "3 int32_data: [1, -128]", {1, -128}},
                         {DType::uint16, "4 int32_data: [1, 65535]", {1, 65535}},
                         {DType::int16, "5 int32_data: [1, -300]", {1, -300}},
                         {DType::int32, "6 int32_data: [1, -70000]", {1, -70000}},
                         {DType::int64, "7 int64_data: [1, -5000000000]", {1, -5e9}},
                         {DType::boolean, "9 int32_data: [0, 1]", {0, 1}},
                         {DType::float16, "10 int32_data: [0x3C00, 0xC000]", {1, -2}},
                         {DType::float64, "11 double_data: [0.1, -2]", {0.1, -2}},
                         {DType::uint32, "12 uint64_data: [1, 4000000000]", {1, 4e9}},
                         {DType::uint64, "13 uint64_data: [1, 5000000000]", {1, 5e9}},
                         {DType::bfloat16, "16 int32_data: [0x3F80, 0xC000]", {1, -2}},
                         {DType::int16, R"(5 raw_data: "\001\001\377\377")", {257, -1}},
                         {DType::boolean, R"(9 raw_data: "\000\007")", {0, 1}}}) {
    const Tensor tensor = load_text(std::string("dims: 2 data_type: ") + text);
    EXPECT_EQ(tensor.dtype(), dtype);
    EXPECT_EQ(tensor.to_doubles(), expected) << text;
  }
}

TEST_F(OnnxTensor, NamesTheFileAndTheFault) {
  EXPECT_THAT([&] { load_text("dims: 3 data_type: 1 float_data: 1"); },
              FailsWith("tensor.pb", "needs 3 values", "holds 1"));
  EXPECT_THAT([&] { load_text("dims: -1 data_type: 1"); }, FailsWith("negative"));
  EXPECT_THAT([&] { load_text("data_type: 14"); }, FailsWith("complex64"));
  EXPECT_THAT([&] { load_text("dims: 1"); }, FailsWith("no element type"));
  EXPECT_THAT([&] { load_onnx_tensor(folder / "absent.pb"); }, FailsWith("absent.pb", "No such"));
  EXPECT_THAT([&] { load_onnx(folder); }, FailsWith("directory"));
}

}  // namespace
}  // namespace tarn::test
