#include <zlib.h>

#include "tarn/io/idx.h"
#include "tarn/io/npy.h"
#include "tarn/io/safetensors.h"
#include "tests/support/expect_error.h"
#include "tests/support/folder.h"
#include "tests/support/memory_limit.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using namespace std::string_literals;
using Values = std::vector<double>;

class Npy : public WithFolder {
 protected:
  Tensor load(const std::string& dictionary, const std::string& data, char version = 1) const {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(dictionary.size() + 1);
    return load_npy(
        write("a.npy", "\x93NUMPY"s + version + '\0' + length + dictionary + '\n' + data));
  }
  Tensor load(const std::string& type, const std::string& shape, const std::string& data) const {
    return load("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + ", }", data);
  }
};

TEST_F(Npy, WritesWhatNumPyWrites) {
  save_npy(Tensor::from<std::int16_t>({2}, {1, -2}), folder / "a.npy");
  std::string expected =
      "\x93NUMPY\1\0\x76\0{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }"s;
  expected.resize(127, ' ');
  EXPECT_EQ(read("a.npy"), expected + "\n\1\0\xFE\xFF"s);
}

TEST_F(Npy, KeepsEveryTypeAndShape) {
  Random random(1);
  for (const DType dtype : all_dtypes) {
    for (const Dims& shape : {Dims{}, Dims{5}, Dims{2, 0}, Dims{2, 3, 4}}) {
      const Tensor saved = random_tensor(random, {shape, dtype}, 0, 100);
      save_npy(saved, folder / "a.npy");
      const Tensor loaded = load_npy(folder / "a.npy");
      EXPECT_EQ(loaded.type(),
                (TensorType{shape, dtype == DType::bfloat16 ? DType::float32 : dtype}));
      EXPECT_EQ(loaded.to_doubles(), saved.to_doubles());
    }
  }
}

TEST_F(Npy, ReadsOtherVersionsAndOrders) {
  EXPECT_EQ(load("'>i2'", "(2L,)", "\1\0\xFF\xFE"s).to_doubles(), (Values{256, -2}));
  EXPECT_EQ(load("'>f2'", "()", "\x3C\0"s).to_doubles(), Values{1});
  EXPECT_EQ(load("'|b1'", "(2,)", "\0\7"s).to_doubles(), (Values{0, 1}));
  for (const char version : {2, 3}) {
    const Tensor tensor = load(R"({"shape": (2, 3, 2), "fortran_order": True, "descr": "|u1"})",
                               "\0\1\2\3\4\5\6\7\10\11\12\13"s, version);
    EXPECT_EQ(tensor.shape(), (Dims{2, 3, 2}));
    EXPECT_EQ(tensor.to_doubles(), (Values{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
  }
}

TEST_F(Npy, NamesTheFileAndTheFault) {
  EXPECT_THAT([&] { load("'<f4'", "(100000, 100000)", "1234"); },
              FailsWith("a.npy", "40000000000 bytes", "holds 4"));
  EXPECT_THAT([&] { load("'<f4'", "(-1,)", ""); }, FailsWith("negative"));
  EXPECT_THAT([&] { load("'<f4'", "(2", ""); }, FailsWith("shape"));
  EXPECT_THAT([&] { load("'<c8'", "()", ""); }, FailsWith("'<c8'"));
  EXPECT_THAT([&] { load("'|O'", "()", ""); }, FailsWith("'|O'"));
  EXPECT_THAT([&] { load("[('a', '<f4')]", "()", ""); }, FailsWith("structured"));
  EXPECT_THAT([&] { load("{}", ""); }, FailsWith("no descr"));
  EXPECT_THAT([&] { load("{}", "", 4); }, FailsWith("version 4.0"));
  EXPECT_THAT([&] { load_npy(write("a", "\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s)); },
              FailsWith("limit of 65535"));
  EXPECT_THAT([&] { load_npy(write("a", "\x93NUMPY\1\0\xFF\xFF"s)); }, FailsWith("cut short"));
  EXPECT_THAT([&] { load("'<f4'", "(((((2,),),),),)", ""); }, FailsWith("(("));
  EXPECT_THAT([&] { load("'<f8'", "(2147483648, 1073741824)", ""); }, FailsWith("too many"));
  EXPECT_THAT([&] { load_npy(write("a", "PK\3\4 x.npy")); }, FailsWith(".npz"));
  EXPECT_THAT([&] { load_npy(write("a", "")); }, FailsWith("not a .npy file"));
}

class SafetensorsFile : public WithFolder {
 protected:
  static std::string file_of(const std::string& header, const std::string& data) {
    const std::uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
  }
  auto loading(const std::string& bytes) const {
    return [path = write("a", bytes)] { return load_safetensors(path); };
  }
  auto loading(const std::string& entry, const std::string& data) const {
    return loading(file_of(R"({"w":{)" + entry + "}}", data));
  }
};

TEST_F(SafetensorsFile, KeepsEveryTypeNameAndNote) {
  Random random(1);
  Safetensors saved{.metadata = {{"format", "pt"}, {"\"quoted\"\n", "\u00e9"}}};
  saved.metadata["brackets"] = '"' + std::string(100, '[');
  for (const DType dtype : all_dtypes) {
    for (const Dims& shape : {Dims{}, Dims{2, 0}, Dims{3, 1}}) {
      saved.tensors[to_string(dtype) + "\\" + to_string(shape)] =
          random_tensor(random, {shape, dtype}, 0, 100);
    }
  }
  save_safetensors(saved, folder / "a");
  const Safetensors loaded = load_safetensors(folder / "a");
  EXPECT_EQ(loaded.metadata, saved.metadata);
  EXPECT_EQ(loaded.tensors.size(), saved.tensors.size());
  for (const auto& [name, tensor] : saved.tensors) {
    EXPECT_EQ(loaded.tensors.at(name).type(), tensor.type());
    EXPECT_TRUE(same_bits(loaded.tensors.at(name), tensor)) << name;
  }
  EXPECT_THAT([&] { save_safetensors({{{"\xFF", Tensor::scalar(1)}}}, folder / "a"); },
              FailsWith("UTF-8"));
}

TEST_F(SafetensorsFile, ReadsTensorsInTheOrderOfTheirOffsets) {
  const Safetensors loaded = loading(
      file_of(R"({"a":{"dtype":"BOOL","shape":[1],"data_offsets":[2,3]},"__metadata__":null,)"
              R"("b":{"dtype":"BF16","shape":[],"data_offsets":[0,2]}}   )",
              "\x80\x3F\7"))();
  EXPECT_EQ(loaded.tensors.at("a").to_doubles(), Values{1});
  EXPECT_EQ(loaded.tensors.at("b").type(), (TensorType{{}, DType::bfloat16}));
  EXPECT_EQ(loaded.tensors.at("b").to_doubles(), Values{1});
}

TEST_F(SafetensorsFile, NamesTheFault) {
  const std::string bytes = R"("dtype":"U8","shape":)";
  EXPECT_THAT(loading(bytes + R"([1000000000000],"data_offsets":[0,1000000000000])", "1"),
              FailsWith("cut short"));
  EXPECT_THAT(loading(bytes + R"([2],"data_offsets":[0,1])", "1"),
              FailsWith("\"w\"", "needs 2 bytes"));
  EXPECT_THAT(loading(bytes + R"([1],"data_offsets":[1,2])", "12"), FailsWith("starts at byte 1"));
  EXPECT_THAT(loading(bytes + R"([1],"data_offsets":[0,1])", "12"), FailsWith("1 bytes follow"));
  EXPECT_THAT(loading(bytes + R"([-1],"data_offsets":[0,1])", "1"), FailsWith("whole numbers"));
  EXPECT_THAT(loading(R"("dtype":"F8_E4M3","shape":[])", "1"), FailsWith("F8_E4M3"));
  EXPECT_THAT(loading(",", ""), FailsWith("JSON"));
  EXPECT_THAT(loading(R"("\"":)" + std::string(100, '['), ""), FailsWith("nested more than 64"));
  EXPECT_THAT(loading("version https://git-lfs.github.com/spec/v1\n"),
              FailsWith("Git LFS pointer"));
  EXPECT_THAT(loading("PK\3\4 archive/data.pkl"), FailsWith("PyTorch checkpoint", "save_file"));
}

class Idx : public WithFolder {
 protected:
  std::string gzipped(const std::string& bytes) const {
    const gzFile file = gzopen((folder / "z").c_str(), "wb");
    gzfwrite(bytes.data(), 1, bytes.size(), file);
    gzclose(file);
    return read("z");
  }
  Tensor load(const std::string& bytes) const { return load_idx(write("a.idx", bytes)); }

  const std::string shorts = "\0\0\x0B\2\0\0\0\1\0\0\0\2\1\0\xFF\xFE"s;
};

TEST_F(Idx, ReadsPlainAndGzippedFiles) {
  for (const std::string& bytes :
       {shorts, gzipped(shorts), gzipped(shorts.substr(0, 13)) + gzipped(shorts.substr(13))}) {
    EXPECT_TRUE(same_bits(load(bytes), Tensor::from<std::int16_t>({1, 2}, {256, -2})));
  }
}

TEST_F(Idx, RefusesAClaimThatItCannotMeetBeforeItAllocates) {
  const std::string four_megabytes = "\0\0\x08\1\0\x40\0\0"s;
  Random random(1);
  const auto noise =
      random_tensor(random, {{8000}, DType::uint8}, 0, 256).to_vector<std::uint8_t>();
  const std::string some = four_megabytes + std::string(noise.begin(), noise.end());
  const MemoryLimit limit(1 << 20);
  EXPECT_THAT([&] { load(some); }, FailsWith("holds 8000 of 4194304"));
  EXPECT_THAT([&] { load(gzipped(some)); }, FailsWith("holds 8000 of 4194304"));
  EXPECT_THAT([&] { load(gzipped(four_megabytes)); }, FailsWith("cannot hold 4194304"));
}

TEST_F(Idx, NamesTheFileAndTheFault) {
  EXPECT_THAT([&] { load("\0\0\x08\2\0\x10\0\0\0\x10\0\0abc"s); }, FailsWith("a.idx", "cut short"));
  EXPECT_THAT([&] { load(shorts + "x"); }, FailsWith("more data"));
  EXPECT_THAT([&] { load("hello"); }, FailsWith("not an IDX file"));
  std::string damaged = gzipped(shorts);
  EXPECT_THAT([&] { load(damaged.substr(0, damaged.size() - 3)); }, FailsWith("cut short"));
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_THAT([&] { load(damaged); }, FailsWith("damaged"));
}

}  // namespace
}  // namespace tarn::test
