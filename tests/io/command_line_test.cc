#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>

#include "core/fail.h"
#include "tarn/io/image.h"
#include "tarn/io/npy.h"
#include "tests/io/fixtures.h"

namespace tarn::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using Values = std::vector<double>;

class CommandLine : public WithFolder {
 protected:
  CommandLine() {
    write("pool.onnx", pool_model);
    save_npy(Tensor::from<float>({1, 1, 4}, {1, 2, 4, 3}), folder / "x.npy");
  }

  /// Runs the `tarn` that lies beside this program, in the test's folder, and gives what it prints.
  std::string tarn(const std::string& arguments, int expected_status = 0) const {
    const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("tarn");
    const int status =
        std::system(fmt::format("cd '{}' && {} && '{}' >stdout 2>stderr {}", folder.string(),
                                shell_limits, program.string(), arguments)
                        .c_str());
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status)
        << arguments << ": " << status << " " << read("stderr");
    return read("stdout");
  }

  void expect_refusal(const std::string& arguments, const std::string& part) const {
    tarn(arguments, 2);
    const std::string message = read("stderr");
    EXPECT_THAT(message, HasSubstr(part));
    EXPECT_EQ(std::ranges::count(message, '\n'), 1) << message;
  }

  /// A test folder whose input is 1, 2, 4, 3 unless another is given.
  void write_case(const std::string& name, const std::string& output,
                  const std::string& input = "1, 2, 4, 3") const {
    write(name + "/model.onnx", pool_model);
    write(name + "/test_data_set_0/input_0.pb",
          onnx_tensor("data_type: 1 dims: [1, 1, 4] float_data: [" + input + "]"));
    write(name + "/test_data_set_0/output_0.pb", onnx_tensor(output));
  }

  Values saved(const std::string& name) const { return load_npy(folder / name).to_doubles(); }

  std::string shell_limits = "true";
  const std::string pool_model = onnx_model(
      12, "(float[N,1,W] x) => (float y) { y = MaxPool<kernel_shape = [2], strides = [2]>(x) }");
  const std::string pair = "data_type: 1 dims: [1, 1, 2] float_data: ";
};

TEST_F(CommandLine, RunWritesOutputsAndGradients) {
  EXPECT_THAT(tarn("run --input x=x.npy pool.onnx --output-dir out/new --threads 2"),
              AllOf(HasSubstr("float32 (1, 1, 2)"), HasSubstr("[2, 4]")));
  EXPECT_EQ(saved("out/new/output_0.npy"), (Values{2, 4}));
  EXPECT_FALSE(std::filesystem::exists(folder / "out/new/grad_0.npy"));

  tarn("run pool.onnx --input x.npy --backward --output-dir out");
  EXPECT_EQ(saved("out/grad_0.npy"), (Values{0, 1, 1, 0}));
  write("a=b.pb", onnx_tensor(pair + "[5, 7]"));
  tarn("run pool.onnx --input x.npy --backward --grad y=a=b.pb --output-dir out");
  EXPECT_EQ(saved("out/grad_0.npy"), (Values{0, 5, 7, 0}));
}

TEST_F(CommandLine, RunListsIntegersInFull) {
  write("same.onnx", onnx_model(13, "(int64[1] x) => (int64 y) { y = Identity(x) }"));
  save_npy(Tensor::from<std::int64_t>({1}, {9007199254740993}), folder / "id.npy");
  EXPECT_THAT(tarn("run same.onnx --input id.npy"), HasSubstr("[9007199254740993]"));
}

TEST_F(CommandLine, RunGivesOneGreyImageToABatchWithoutChannels) {
  save_png(Tensor::zeros({2, 2, 3}, DType::uint8), folder / "digit.png");
  write("keras.onnx", onnx_model(13, "(float[N,28,28] x) => (float y) { y = Relu(x) }"));
  EXPECT_THAT(tarn("run keras.onnx --input digit.png"), HasSubstr("(1, 28, 28)"));
}

TEST_F(CommandLine, RunClassifiesImages) {
  save_png(Tensor::from<std::uint8_t>({1, 2, 3}, {255, 0, 51, 255, 0, 51}), folder / "photo.JPG");
  write("first.onnx", onnx_model(13, "(float[N,3,H,W] x) => (float y) { y = GlobalMaxPool(x) }"));
  write("labels.txt", "red\r\ngreen\r\nblue\x1b\r\n");
  const std::string run = "run first.onnx --input photo.JPG ";
  EXPECT_THAT(
      tarn(run + "--mean 0,-3,0 --std 0.5 --size 4x5 --labels labels.txt --top 2"),
      AllOf(HasSubstr("[2, 6, 0.4]"), ContainsRegex("1 +6 +97.85% +green\n +0 +2 .*red\n$")));
  EXPECT_THAT(tarn(run + "--labels labels.txt"), Not(HasSubstr("\x1b")));
  write("wide.onnx", onnx_model(13, "(uint8[1,5,5,3] x) => (uint8 y) { y = Identity(x) }"));
  tarn("run wide.onnx --input photo.JPG --bgr --output-dir .");
  EXPECT_THAT(saved("output_0.npy"), testing::Contains(255).Times(25));
  EXPECT_EQ(saved("output_0.npy")[0], 51);

  expect_refusal("run wide.onnx --input photo.JPG --size 6", "must be uint8 (1, 5, 5, 3)");
  expect_refusal("run wide.onnx --input photo.JPG --labels labels.txt", "has 3 lines");
  write("photo.webp", "RIFF....WEBP");
  expect_refusal("run first.onnx --input photo.webp",
                 "WebP image, not a .npy or .pb tensor, or a PNG");
  expect_refusal(run + "--mean 1,2", "each of 3 channel");
  expect_refusal("run pool.onnx --input x.npy --mean 1", "PNG and JPEG");
}

TEST_F(CommandLine, RunNumbersGradientsByInput) {
  write("m.onnx",
        onnx_model(13, "(int64[1] s, bfloat16[1,1,4] x) => (float y) { y = Reshape(x, s) }"));
  save_npy(Tensor::from<std::int64_t>({1}, {4}), folder / "s.npy");
  tarn("run m.onnx --input x=x.npy --input s=s.npy --backward --output-dir .");
  EXPECT_EQ(saved("output_0.npy"), (Values{1, 2, 4, 3}));
  EXPECT_EQ(saved("grad_1.npy"), (Values{1, 1, 1, 1}));
  EXPECT_FALSE(std::filesystem::exists(folder / "grad_0.npy"));
}

TEST_F(CommandLine, RefusesBadInputInOneLine) {
  save_npy(Tensor::zeros({1, 1, 4}, DType::float64), folder / "double.npy");
  write("cut.onnx", pool_model.substr(0, pool_model.size() / 2));
  expect_refusal("", "give a command");
  expect_refusal("fly", "fly");
  expect_refusal("run", "model is required");
  expect_refusal("run absent.onnx", "absent.onnx");
  expect_refusal("run cut.onnx", "damaged");
  expect_refusal("run pool.onnx", "--input x=FILE");
  expect_refusal("run pool.onnx --input z=x.npy", "the model has \"x\"");
  expect_refusal("run pool.onnx --input x.npy --input x=x.npy", "twice");
  expect_refusal("run pool.onnx --input double.npy", "must be float32 (N, 1, W), but got float64");
  expect_refusal("run pool.onnx --input x.npy --grad y=x.npy", "--backward");
  expect_refusal("run pool.onnx --input x.npy --backward --grad y=x.npy", "float32 (1, 1, 2)");
  expect_refusal("run pool.onnx --input x.npy --output-dir x.npy", "cannot make the folder");
  expect_refusal("run pool.onnx --input x.npy --device tpu", "\"tpu\" is not a device");
  expect_refusal("run pool.onnx --input x.npy --device cuda:999", "tarn: ");
  expect_refusal("run pool.onnx --input x.npy --threads -1", "threads");
  expect_refusal("bench pool.onnx", "--shape x=");
  expect_refusal("bench pool.onnx --shape x=1x2x8", "(1, 2, 8)");
  expect_refusal("bench pool.onnx --shape x=1x1xW", "\"W\"");
  expect_refusal("bench pool.onnx --shape x=1x1x8 --runs 0", "--runs");
  expect_refusal("check absent", "absent");
  expect_refusal("check .", "no model.onnx");
  expect_refusal("check . --rtol nan", "--rtol");
}

TEST_F(CommandLine, AFullDiskLeavesAllOldOutputs) {
  write("two.onnx", onnx_model(13,
                               "(float[1,1,4] x, int64[3] n) => (float a, float b) {"
                               "a = Neg(x) b = Tile(x, n) }"));
  save_npy(Tensor::from<std::int64_t>({3}, {1, 1, 1000}), folder / "n.npy");
  write("out/output_0.npy", "old");
  shell_limits = "ulimit -f 2";
  expect_refusal("run two.onnx --input x=x.npy --input n=n.npy --output-dir out", "output_1.npy");
  EXPECT_EQ(read("out/output_0.npy"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "out"), {}), 1);
}

TEST_F(CommandLine, RefusesWhatDoesNotFitUnderUlimit) {
#ifdef TARN_ADDRESS_SANITIZER
  GTEST_SKIP() << "AddressSanitizer needs terabytes of addresses";
#endif
  // Each output would fit alone.
  write("large.onnx", onnx_model(13, R"((float[1,1,4] x) => (float y, float z) {
    rows = Constant<value = int64[3] {1, 80000000, 4}>()
    y = Expand(x, rows)
    z = Neg(y)
  })"));
  shell_limits = "ulimit -v 2000000";
  expect_refusal("run large.onnx --input x.npy", "out of memory: the plan");
  EXPECT_THAT(tarn("run pool.onnx --input x.npy"), HasSubstr("[2, 4]"));
}

TEST_F(CommandLine, AFullStandardOutputIsAnError) {
  for (const std::string command : {"--version", "ops", "run pool.onnx --input x.npy"}) {
    expect_refusal(command + " >/dev/full", "cannot write to standard output");
  }
}

TEST_F(CommandLine, RefusesWhatMemoryCannotHold) {
  expect_refusal("bench pool.onnx --shape 1000000x1x1000000000", "out of memory");
}

TEST_F(CommandLine, CheckTellsPassesFromFailures) {
  write_case("good/exact", pair + "[2, 4]");
  write_case("good/close", pair + "[2.001, 4]");
  write_case("good/special", pair + "[nan, inf]", "nan, 2, inf, 3");
  EXPECT_THAT(tarn("check good"), EndsWith("3 passed, 0 failed\n"));
  EXPECT_THAT(tarn("check good/close --rtol 1e-4", 1), EndsWith("0 passed, 1 failed\n"));
  tarn("check good/close --rtol 0 --atol 0.01");

  write_case("bad/value", pair + "[2, 4.5]");
  write_case("bad/nan", pair + "[2, 4]", "nan, 2, 4, 3");
  write_case("bad/inf", pair + "[2, inf]");
  write_case("bad/shape", "data_type: 1 dims: 2 float_data: [2, 4]");
  write_case("bad/type", "data_type: 11 dims: [1, 1, 2] double_data: [2, 4]");
  EXPECT_THAT(tarn("check bad/* good/exact", 1),
              AllOf(HasSubstr("at (0, 0, 1) it is 4, but should be 4.5"),
                    EndsWith("1 passed, 5 failed\n")));
}

TEST_F(CommandLine, CheckGoesOnAfterACaseThatCannotRun) {
  write_case("good", pair + "[2, 4]");
  write("no_data/model.onnx", pool_model);
  write_case("extra", pair + "[2, 4]");
  write("extra/test_data_set_0/output_1.pb", "");
  EXPECT_THAT(tarn("check no_data extra good", 2), EndsWith("1 passed, 2 failed\n"));
  EXPECT_THAT(read("stderr"), HasSubstr("no test_data_set"));
}

TEST_F(CommandLine, BenchTimesBothWays) {
  EXPECT_THAT(tarn("bench pool.onnx --shape x=2x1x64 --runs 3"), HasSubstr("over 3 runs"));
  EXPECT_THAT(tarn("bench pool.onnx --shape 2x1x64 --runs 3 --backward --profile --json"),
              AllOf(ContainsRegex("\"median_us\": [0-9]"), HasSubstr("\"runs\": 3"),
                    HasSubstr("\"op\": \"Pooling\""), HasSubstr("\"op\": \"MaxPoolingBackward\"")));
}

TEST_F(CommandLine, InspectShowsShapesAndWhatIsUnsupported) {
  EXPECT_THAT(tarn("inspect pool.onnx"),
              AllOf(HasSubstr("float32 (N, 1, ?)"), HasSubstr("--shape")));
  EXPECT_THAT(tarn("inspect pool.onnx --shape x=1x1x8"), HasSubstr("for 1 kernel(s)"));
  write("odd.onnx", onnx_model(13, "(float[2] x) => (float y) { a = Warp(x) y = Bend(a) }"));
  EXPECT_THAT(tarn("inspect odd.onnx"), HasSubstr("operators Bend, Warp"));
  expect_refusal("run odd.onnx", "operators Bend, Warp");
}

TEST_F(CommandLine, OutputDropsAnUnsupportedTailAndExportKeepsTheRest) {
  write("tail.onnx", onnx_model(13, "(float[1,1,4] x) => (float y) { a = Neg(x) y = Bend(a) }"));
  expect_refusal("export tail.onnx -o head.onnx", "operator Bend");
  EXPECT_FALSE(std::filesystem::exists(folder / "head.onnx"));
  expect_refusal("run tail.onnx --output b", "\"b\"");
  EXPECT_THAT(tarn("run tail.onnx --output a --input x.npy"), HasSubstr("[-1, -2, -4, -3]"));
  tarn("export tail.onnx --output a -o head.onnx");
  EXPECT_THAT(tarn("run head.onnx --input x.npy"), HasSubstr("[-1, -2, -4, -3]"));
  expect_refusal("export pool.onnx -o absent/pool.onnx", "absent/pool.onnx");
}

TEST_F(CommandLine, NamesFromAModelStayText) {
  write("names.onnx", onnx_model(13, "(float[2] x) => (float y) {}", R"(graph { node {
    op_type: "Relu" name: "a\"];\n\033[2J\377&lt;\\" input: "x" output: "y" } })"));
  EXPECT_THAT(tarn("inspect names.onnx"), HasSubstr(R"(a"];\n\x1b[2J\xff&lt;\)"));
  EXPECT_THAT(tarn("inspect names.onnx --dot"),
              AllOf(HasSubstr(R"("Relu a\"];\\n\\x1b[2J\\xff&amp;lt;\\")"), HasSubstr("n0 -> n1")));
  for (const char* format : {"", "--json"}) {
    EXPECT_THAT(tarn(fmt::format("bench names.onnx --runs 1 --profile {}", format)),
                AllOf(HasSubstr("[2J"), Not(HasSubstr("\033")), Not(HasSubstr("\377"))));
  }
}

TEST_F(CommandLine, NamesStayTextInErrorsAndOutOfFileNames) {
  // With a right-to-left override, and a C1 control that starts an escape sequence.
  const std::string name = R"("../=cmd\r\n\342\200\256\302\233\342")";
  const std::string shown = R"(../=cmd\r\n\u202e\x9b\xe2)";
  write("m.onnx",
        onnx_model(13, "(float[1,1,4] x) => (float y) { y = Neg(x) }",
                   fmt::format("graph {{ node {{ op_type: 'Relu' input: 'x' output: {0} }}"
                               "output {{ name: {0} }} }}",
                               name)));
  EXPECT_THAT(tarn("run m.onnx --input x.npy --output-dir out"), HasSubstr(shown));
  EXPECT_EQ(saved("out/output_1.npy"), (Values{1, 2, 4, 3}));
  expect_refusal("run m.onnx --input x.npy --backward --grad z=x.npy", shown);
}

TEST_F(CommandLine, OpsListsAttributesTypesAndDevices) {
  EXPECT_THAT(tarn("ops"),
              AllOf(HasSubstr("pool_type: max|avg|sum|lp = max"), HasSubstr("bfloat16"),
                    ContainsRegex("devices +cpu\n"), HasSubstr("GlobalLpPool")));
  EXPECT_THAT(tarn("--help"), HasSubstr("inspect"));
}

}  // namespace
}  // namespace tarn::test
