// Models must give the same results once they are saved and loaded again. With TARN_KEEP_EXPORTS
// set to a folder, each is also left there with its inputs and outputs, for scripts/cross-check.

#include <cstdlib>

#include "core/fail.h"
#include "tarn/tarn.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

namespace fs = std::filesystem;

class OnnxExportTest : public WithFolder {
 protected:
  Model saved_and_loaded(const Model& model, const OnnxSaveOptions& options = {}) const {
    save_onnx(model, file, options);
    return load_onnx(file);
  }

  void expect_round_trip(const Model& model, const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> expected = Executor(model).run(inputs);
    const std::vector<Tensor> actual = Executor(saved_and_loaded(model)).run(inputs);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(fmt::format("output {}, of {}", i, model.outputs()[i].node().label()));
      ASSERT_EQ(actual[i].shape(), expected[i].shape());
      ASSERT_EQ(actual[i].dtype(), expected[i].dtype());
      EXPECT_THAT(actual[i].to_doubles(), testing::Pointwise(testing::NanSensitiveDoubleNear(1e-4),
                                                             expected[i].to_doubles()));
    }
    if (const char* const place = std::getenv("TARN_KEEP_EXPORTS")) keep(place, inputs, expected);
  }

  /// One model for each result, so that a runtime that lacks one operator still checks the others.
  void expect_round_trips(const std::vector<Symbol>& sources, const std::vector<Tensor>& inputs,
                          const std::vector<Symbol>& results) {
    for (const Symbol& result : results) expect_round_trip({sources, {result}}, inputs);
  }

  auto saving(const Symbol& x, const Symbol& y) const {
    return [=, this] { save_onnx({{x}, {y}}, file); };
  }

  const fs::path file = folder / "saved.onnx";
  Random random{1};

 private:
  void keep(const fs::path& place, const std::vector<Tensor>& inputs,
            const std::vector<Tensor>& outputs) {
    const char* const test = testing::UnitTest::GetInstance()->current_test_info()->name();
    const fs::path kept = place / fmt::format("{}_{}", test, kept_count_++);
    fs::create_directories(kept);
    fs::copy_file(file, kept / "model.onnx", fs::copy_options::overwrite_existing);
    for (const auto& [stem, tensors] : {std::pair{"input", &inputs}, {"output", &outputs}}) {
      int number = 0;
      for (const Tensor& each : *tensors)
        save_npy(each, kept / fmt::format("{}_{}.npy", stem, number++));
    }
  }

  int kept_count_ = 0;
};

void draw_windows(Random& random, int rank, PoolOptions& options) {
  options.convention = static_cast<PoolConvention>(draw(random, 0, 5));
  const bool has_pads = options.convention < PoolConvention::same_upper && draw(random, 0, 3) > 0;
  const bool is_dilated = draw(random, 0, 3) == 0;
  for (int i = 0; i < rank; ++i) {
    options.kernel.push_back(draw(random, 1, 3));
    options.stride.push_back(draw(random, 1, 3));
    options.dilation.push_back(is_dilated ? 2 : 1);
    options.pad_begin.push_back(has_pads ? draw(random, 0, 2) : 0);
    options.pad_end.push_back(has_pads ? draw(random, -1, 2) : 0);
  }
}

PoolOptions draw_pooling(Random& random, int rank) {
  PoolOptions options{.type = static_cast<PoolType>(draw(random, 0, 3)),
                      .count_include_pad = draw(random, 0, 1) == 0};
  const auto form = draw(random, 0, 7);
  options.global = form == 0;
  for (int i = 0; form == 1 && i < rank; ++i) options.output_size.push_back(draw(random, 1, 7));
  if (form > 1) draw_windows(random, rank, options);
  if (options.type == PoolType::avg && draw(random, 0, 5) == 0) options.divisor_override = 5;
  if (options.type == PoolType::lp) {
    options.p = pick(random, std::array{1.0, 2.0, 2.5, 3.0});
    options.lp_signed = options.p != 2.5 && draw(random, 0, 2) == 0;
  }
  if (draw(random, 0, 3) == 0) options.layout = Layout::channels_last(rank);
  return options;
}

TEST_F(OnnxExportTest, Pooling) {
  for (int trial = 0; trial < 300; ++trial) {
    const auto rank = static_cast<int>(draw(random, 1, 3));
    const PoolOptions options = draw_pooling(random, rank);
    Dims sizes{2, 2};
    for (int i = 0; i < rank; ++i) sizes.push_back(draw(random, 6, 8));
    if (!options.layout.empty()) sizes = options.layout.memory_shape(sizes);
    const bool is_integer = options.type <= PoolType::avg && draw(random, 0, 4) == 0;
    const DType dtype = is_integer ? DType::int8 : DType::float32;
    const Shape open(std::vector<Dim>(static_cast<std::size_t>(sizes.size())));
    const Symbol x = input("x", draw(random, 0, 1) == 0 ? open : Shape(sizes), dtype);
    const Symbol y = pool(x, options);
    SCOPED_TRACE(
        fmt::format("{} {}", x.type(), testing::PrintToString(y.node().op->print(options))));
    const double most = is_integer ? 100 : 1;
    expect_round_trip({{x}, {y}}, {random_tensor(random, {sizes, dtype}, -most, most)});
  }
}

TEST_F(OnnxExportTest, IndicesAndUnpooling) {
  const Symbol x = input("x", {"batch", 6, 6, 6});
  std::vector<Symbol> results{max_pool_with_indices(x, {.global = true}).indices};
  for (const Layout& layout : {Layout(), Layout("NHWC")}) {
    const auto [values, indices] =
        max_pool_with_indices(x, {.kernel = {2, 2}, .stride = {2, 2}, .layout = layout});
    results.insert(
        results.end(),
        {indices,
         max_unpool(values, indices, {.kernel = {2, 2}, .stride = {2, 2}, .layout = layout}),
         max_unpool(values, indices, {.output_size = {7, 6}, .layout = layout})});
  }
  expect_round_trips({x}, {random_tensor(random, {{2, 6, 6, 6}})}, results);
}

TEST_F(OnnxExportTest, Reductions) {
  for (const DType dtype : {DType::float32, DType::int16}) {
    const Symbol x = input("x", {"batch", 3, 2}, dtype);
    std::vector<Symbol> results;
    for (const char* op : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin",
                           "ReduceL1", "ReduceSumSquare", "ReduceNanSum", "ArgMax", "ArgMin"}) {
      for (const ReduceOptions& options : std::vector<ReduceOptions>{
               {},
               {.axes = {-2}, .keepdims = true},
               {.axes = {1}, .keepdims = true, .exclude = true, .out_dtype = DType::float64},
               {.axes = {0, 1, 2}, .exclude = true}}) {
        results.push_back(call_op(op, options, x));
      }
    }
    expect_round_trips({x}, {random_tensor(random, {{2, 3, 2}, dtype}, -3, 3)}, results);
  }
  const Symbol x = input("x", {"batch", 3, 2});
  const Symbol like = random_tensor(random, {{3, 1}});
  expect_round_trips(
      {x}, {random_tensor(random, {{2, 3, 2}})},
      {norm(x, {.axes = {0, 2}}), logsumexp(x), nansum(log(x)), nanprod(sqrt(x)), sum_to(x, like),
       fused_reduce(x, like, x, like, {.inner = BinaryOp::sub}), softmax(x, 1), log_softmax(x)});
}

TEST_F(OnnxExportTest, TheLargestOfNoElementsInAnotherType) {
  const Symbol x = input("x", {0, 2}, DType::int32);
  expect_round_trip({{x}, {max(x, {.axes = {0}, .out_dtype = DType::int64})}},
                    {Tensor::zeros({0, 2}, DType::int32)});
}

TEST_F(OnnxExportTest, Elementwise) {
  for (const DType dtype : {DType::float32, DType::int32, DType::uint8}) {
    const Symbol a = input("a", {"batch", 1, 4}, dtype);
    const Symbol b = input("b", {3, 4}, dtype);
    const Symbol divisor = where(equal(b, 0), 1, b);
    std::vector<Symbol> results{clip(a, 1, 2),
                                clip(a, b, divisor),
                                power(a, 2),
                                prelu(b, a),
                                full_like(a, 3),
                                zeros_like(a),
                                ones_like(a),
                                broadcast_to(b, {2, 3, 4}),
                                broadcast_like(b, a + b),
                                cast(a, DType::boolean),
                                broadcast_axis(a, {-2}, {5})};
    for (const char* op : {"Neg", "Abs", "Sign", "Relu", "Not"})
      results.push_back(call_op(op, {}, a));
    for (const char* op : {"Add", "Sub", "Mul", "Div", "Mod", "FMod", "Maximum", "Minimum", "Hypot",
                           "NotEqual", "Greater", "LessOrEqual", "And", "Xor"}) {
      results.push_back(call_op(op, {}, a, divisor));
    }
    const double least = dtype == DType::uint8 ? 0 : -4;
    expect_round_trips({a, b},
                       {random_tensor(random, {{2, 1, 4}, dtype}, least, 4),
                        random_tensor(random, {{3, 4}, dtype}, least, 4)},
                       results);
  }
  const Symbol x = input("x", {8});
  expect_round_trips({x}, {random_tensor(random, {{8}}, -4, 4)},
                     {leaky_relu(x, {0.3}), elu(x, {2}), selu(x, {2, 3}),
                      hard_sigmoid(x, {0.3, 0.4}), gelu(x, {GeluApproximation::tanh}),
                      call_op("Silu", {}, x), mish(x), less(x, 0) + greater(x, 2)});
}

TEST_F(OnnxExportTest, Shapes) {
  const Symbol x = input("x", {"batch", 4, 2, 6});
  const Symbol one = Tensor::from<std::int32_t>({1}, {1});
  const Symbol last = to_layout(x, "NHWC");
  expect_round_trips(
      {x}, {random_tensor(random, {{2, 4, 2, 6}})},
      {reshape_like(flatten(x), x), to_layout(last, "CHWN"), transpose(x, {-1, 0, -2, 1}),
       chunk(x, 2, -1)[1], split(x, {1, 3}, 1)[0], squeeze(unsqueeze(x, one)),
       slice(x, 3, -1, -to_end, -2), slice(x, one, one + one), gather(x, {-1, 0}, 2),
       pad(x, list_of(Dims{1, 2}), PadMode::constant, full({1}, 3), one),
       pad(transpose(x), {{1}, {2}, {-1}, PadMode::edge}), depth_to_space(last, 2),
       space_to_depth(x, 2, BlockOrder::channel_first), full(shape_of(x), 2.5),
       tile(x, {1, 2, 1, 1})});
}

TEST_F(OnnxExportTest, KeepsNamesRolesAndMetadata) {
  const Symbol x = input("an \"input\"\n", {"batch", 2});
  const Symbol unused = input("unused", {Dim()}, DType::int32);
  const Symbol fixed = Tensor::from<float>({2}, {1, 2});
  const Symbol hidden = (x + fixed + buffer("mean", Tensor::from<float>({2}, {3, 4}))).named("h");
  const Symbol y = (relu(hidden).named("h") * parameter("gain", Tensor::scalar(1.0F))).named("y");
  const ModelInfo info{"net", "It adds.", "com.example", 3, {{"labels", "a,b"}}};
  const Model model({x, unused}, {y, -y, y, x}, {}, info);
  model.variable("gain").assign(Tensor::scalar(2.0F));
  expect_round_trip(model, {random_tensor(random, {{3, 2}}), Tensor::zeros({1}, DType::int32)});

  const Model loaded = load_onnx(file);
  EXPECT_EQ(loaded.inputs()[0].name(), x.name());
  EXPECT_EQ(loaded.inputs()[0].shape(), x.shape());
  EXPECT_EQ(loaded.output_name(0), "y");
  EXPECT_EQ(loaded.output_name(1), "output_1");
  EXPECT_EQ(loaded.value("h").node().op->name(), "Add");
  EXPECT_EQ(loaded.variables().size(), 2);
  EXPECT_TRUE(loaded.variable("gain").is_trainable());
  EXPECT_FALSE(loaded.variable("mean").is_trainable());
  const auto& [name, description, domain, version, metadata] = loaded.info();
  EXPECT_EQ(std::tie(name, description, domain, version, metadata),
            std::tie(info.name, info.description, info.domain, info.version, info.metadata));
}

TEST_F(OnnxExportTest, WritesExternalData) {
  const Symbol x = input("x", {1000});
  const Tensor second = random_tensor(random, {{1000}});
  const Model model({x},
                    {x * parameter("a", random_tensor(random, {{1000}})) + parameter("b", second)});
  for (int again = 0; again < 2; ++again) {
    const Model loaded = saved_and_loaded(model, {.external_data = true});
    EXPECT_TRUE(same_bits(loaded.variable("b").value(), second));
  }
  EXPECT_LT(fs::file_size(file), 1000);
  EXPECT_GE(fs::file_size(folder / "saved.onnx.data"), 8000);
}

TEST_F(OnnxExportTest, TakesRowsFromTheCaller) {
  const Symbol x = input("x", {2});
  OnnxTable table = OnnxTable::standard();
  table.add_export("Hypot", "com.example.Hypot");
  table.add("com.example.Hypot",
            [](OnnxNode& node) { return hypot(node.input(0), node.input(1)); });
  save_onnx({{x}, {hypot(x, 4)}}, file, {table});
  EXPECT_THAT([&] { load_onnx(file); }, FailsWith("operator com.example.Hypot"));
  EXPECT_EQ(
      Executor(load_onnx(file, {table})).run(Tensor::from<float>({2}, {3, 0}))[0].to_doubles(),
      (std::vector<double>{5, 4}));
}

TEST_F(OnnxExportTest, RefusesOptionsThatWouldOverflow) {
  constexpr std::int64_t large = std::int64_t{1} << 40;
  const Symbol x = input("x", {1, 1, "width"});
  const Symbol indices = cast(x, DType::int64);
  EXPECT_THAT(saving(x, max_unpool(x, indices,
                                   {.kernel = {large}, .dilation = {large}, .output_size = {4}})),
              FailsWith("MaxUnpool", "1099511627776 taps"));
  EXPECT_THAT(saving(x, pool(x, {.type = PoolType::lp, .kernel = {1}, .p = 1e30})),
              FailsWith("exponent", "1e+30"));
}

TEST_F(OnnxExportTest, NamesWhatHasNoEquivalentAndLeavesTheOldFile) {
  write("saved.onnx", "old");
  const Symbol x = input("x", {1, 3, 5, 5});
  EXPECT_THAT(saving(x, gradients({avg_pool(relu(x), {2, 2})}, {x})[0]),
              FailsWith("no equivalent", "PoolingBackward", "UnaryBackward"));
  EXPECT_THAT(saving(x, to_layout(x, "NCHW16c")), FailsWith("blocked layout NCHW16c"));
  EXPECT_THAT(saving(x, max_pool_with_indices(x, {.output_size = {2, 2}}).indices),
              FailsWith("Pooling", "output 1"));
  EXPECT_EQ(read("saved.onnx"), "old");
}

}  // namespace
}  // namespace tarn::test
