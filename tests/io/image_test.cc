#include "tarn/io/image.h"

#include <zlib.h>

#include "tests/support/expect_error.h"
#include "tests/support/folder.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using namespace std::string_literals;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Values = std::vector<double>;

// Pillow saved these. They are 8 by 16, with (200, 40, 10) on the left and (20, 60, 220) on the
// right.
constexpr std::string_view progressive_jpeg =
    "ffd8ffe000104a46494600010100000100010000ffdb004300080808080808080808080808080808080808080808"
    "08080808080808080808080808080808080808080808080808080808080808080808080808080808080808ffc200"
    "11080008001003011100021100031100ffc4001500010100000000000000000000000000000405ffc40016010101"
    "0100000000000000000000000000060507ffda000c03010002100310000001932949b400bfffc400141001000000"
    "00000000000000000000000010ffda00080101000105023fffc40014110100000000000000000000000000000010"
    "ffda0008010301013f013fffc40014110100000000000000000000000000000010ffda0008010201013f013fffc4"
    "0014100100000000000000000000000000000010ffda0008010100063f023fffc400141001000000000000000000"
    "00000000000010ffda0008010100013f213fffda000c030100020003000000100fffc40014110100000000000000"
    "000000000000000010ffda0008010301013f103fffc40014110100000000000000000000000000000010ffda0008"
    "010201013f103fffc40014100100000000000000000000000000000010ffda0008010100013f103fffd9";
constexpr std::string_view cmyk_jpeg =
    "ffd8ffee000e41646f626500640000000000ffdb0043000808080808080808080808080808080808080808080808"
    "0808080808080808080808080808080808080808080808080808080808080808080808080808080808ffc0001408"
    "00080010044311004d11005911004b1100ffc40017000101010100000000000000000000000007080005ffc40014"
    "100100000000000000000000000000000000ffda000e0443004d0059004b00003f004813824fe92dd45a4cffd9";

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

std::string big_endian(std::size_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// `format` is the bit depth and the colour type. Each row starts with its filter.
std::string png(int height, int width, const std::string& format, const std::string& rows,
                const std::string& chunks = "") {
  uLongf size = compressBound(rows.size());
  std::string packed(size, 0);
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR", big_endian(width) + big_endian(height) + format + "\0\0\0"s) + chunks +
         chunk("IDAT", packed.substr(0, size)) + chunk("IEND", "");
}

class Images : public WithFolder {
 protected:
  Tensor load(const std::string& bytes, const LoadImageOptions& options = {}) const {
    return load_image(write("image", bytes), options);
  }
};

TEST_F(Images, PngKeepsEveryPixel) {
  Random random(1);
  for (const int channels : {1, 2, 3, 4}) {
    const Tensor image = random_tensor(random, {{5, 7, channels}, DType::uint8}, 0, 256);
    save_png(image, folder / "a.png");
    const Tensor loaded = load_image(folder / "a.png", {.channels = channels});
    EXPECT_EQ(loaded.type(), image.type());
    EXPECT_TRUE(same_bits(loaded, image));
  }
  EXPECT_THAT([&] { save_png(Tensor::zeros({2, 2}, DType::float32), folder / "a.png"); },
              FailsWith("uint8", "float32 (2, 2)"));
}

TEST_F(Images, EveryKindOfPngBecomesRgb) {
  EXPECT_THAT(load(png(1, 1, "\x10\0"s, "\0\x12\x34"s)).to_doubles(), ElementsAre(18, 18, 18));
  EXPECT_THAT(load(png(1, 1, "\x08\x06", "\0\1\2\3\0"s)).to_doubles(), ElementsAre(1, 2, 3));
  EXPECT_THAT(load(png(1, 1, "\x08\x04", "\0\7\x80"s)).to_doubles(), ElementsAre(7, 7, 7));
  EXPECT_THAT(load(png(1, 1, "\x10\x06", "\0\1\0\2\0\3\0\4\0"s)).to_doubles(),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(load(png(1, 2, "\1\3", "\0\x80"s, chunk("PLTE", "\1\2\3\4\5\6"))).to_doubles(),
              ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST_F(Images, ReadsProgressiveAndCmykJpeg) {
  for (const std::string_view digits : {progressive_jpeg, cmyk_jpeg}) {
    const Tensor image = load(from_hex(digits));
    ASSERT_EQ(image.shape(), (Dims{8, 16, 3}));
    const Values pixels = image.to_doubles();
    EXPECT_THAT(Values(pixels.begin() + 21, pixels.begin() + 27),
                Pointwise(DoubleNear(2), {200, 40, 10, 20, 60, 220}));
  }
}

TEST_F(Images, FollowsExifOrientation) {
  const std::vector<Values> upright{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                    {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                    {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0"s;
    const std::string file = png(2, 3, "\x08\0"s, "\0\1\2\3\0\4\5\6"s, chunk("eXIf", exif));
    EXPECT_EQ(load(file, {.channels = 1}).to_doubles(), upright[orientation - 1]);
    EXPECT_EQ(load(file, {.channels = 1, .orient = false}).to_doubles(), upright[0]);
  }
  const std::string turned =
      from_hex(cmyk_jpeg).insert(2,
                                 "\xFF\xE1\0\x1E"
                                 "Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\x08\0\0\0"s);
  EXPECT_EQ(load(turned).shape(), (Dims{16, 8, 3}));
  EXPECT_NEAR(load(turned).to_doubles()[2], 220, 2);
}

TEST_F(Images, NamesTheFault) {
  const std::string jpeg = from_hex(cmyk_jpeg);
  EXPECT_THAT([&] { load(jpeg.substr(0, jpeg.size() - 6)); }, FailsWith("image", "cut short"));
  EXPECT_THAT([&] { load(std::string(jpeg).replace(jpeg.find("\xFF\xC4") + 5, 16, 16, '\x7F')); },
              FailsWith("Huffman"));
  EXPECT_THAT([&] { load(png(20000, 20000, "\x08\0"s, "")); }, FailsWith("20000 high", "limit"));
  EXPECT_THAT([&] { load(png(1, 1, "\x08\0"s, std::string(1 << 20, 0))); }, FailsWith("damaged"));
  EXPECT_THAT([&] { load("RIFF....WEBP"); }, FailsWith("WebP", "not a PNG or JPEG"));
}

TEST_F(Images, RefusesASizeThatTheDataCannotFill) {
  EXPECT_THAT([&] { load(png(9000, 9000, "\x10\x06", "\0\1\2"s)); }, FailsWith("too little data"));
  const std::string whole = png(1, 1, "\x08\0"s, "\0\1"s);
  EXPECT_THAT([&] { load(std::string(whole).replace(whole.find("IDAT") - 4, 1, "\x70")); },
              FailsWith("image is cut short"));
  std::string jpeg = from_hex(progressive_jpeg);
  EXPECT_THAT([&] { load(std::string(jpeg).replace(jpeg.find("\xFF\xC2") + 5, 4, "####")); },
              FailsWith("too little data", "8995 high"));
  const std::size_t last_scan = jpeg.rfind("\xFF\xDA");
  const std::string scan = jpeg.substr(last_scan, jpeg.size() - 2 - last_scan);
  for (int i = 0; i < 256; ++i) jpeg.insert(last_scan, scan);
  EXPECT_THAT([&] { load(jpeg); }, FailsWith("256 scans"));

  // Nothing compresses better than this.
  EXPECT_EQ(load(png(1000, 1000, "\1\0"s, std::string(126'000, 0)), {.channels = 1}).size(),
            1'000'000);
}

TEST(ImageInput, ScalesCropsAndNormalises) {
  const Tensor pixel = Tensor::from<std::uint8_t>({1, 1, 3}, {255, 51, 0});
  const Tensor first =
      image_input(pixel, {.height = 1, .width = 2, .mean = {0, 0.1, 1}, .std = {0.5}});
  EXPECT_EQ(first.type(), (TensorType{{1, 3, 1, 2}, DType::float32}));
  EXPECT_THAT(first.to_doubles(), Pointwise(DoubleNear(1e-6), Values{2, 2, 0.2, 0.2, -2, -2}));
  const Tensor last =
      image_input(pixel, {.width = 2, .bgr = true, .channels_last = true, .dtype = DType::uint8});
  EXPECT_EQ(last.type(), (TensorType{{1, 2, 2, 3}, DType::uint8}));
  EXPECT_THAT(last.to_doubles(), ElementsAre(0, 51, 255, 0, 51, 255, 0, 51, 255, 0, 51, 255));

  const Tensor row = Tensor::from<std::uint8_t>({1, 4}, {0, 70, 140, 210});
  EXPECT_THAT(image_input(row, {.height = 1, .width = 2, .scale = 1}).to_doubles(),
              ElementsAre(70, 140));
  // The triangle is twice as wide, and what lies outside is left out: weights of 3, 3 and 1.
  EXPECT_THAT(image_input(row, {.height = 1, .width = 2, .stretch = true, .scale = 1}).to_doubles(),
              ElementsAre(50, 160));
  EXPECT_EQ(image_input(row, {.shorter_side = 3}).shape(), (Dims{1, 1, 3, 12}));
  EXPECT_THAT([&] { image_input(row, {.shorter_side = 10'000}); }, FailsWith("limit"));
  EXPECT_THAT([&] { image_input(row, {.std = {0}}); }, FailsWith("std not 0"));
}

TEST_F(Images, ReadsLabelsAsEditorsSaveThem) {
  for (const char* text : {"a b\n\nc",
                           "\xEF\xBB\xBF"
                           "a b\r\n\r\nc \r\n\r\n",
                           "a b\r\rc\r"}) {
    EXPECT_THAT(load_labels(write("labels", text)), ElementsAre("a b", "", "c"));
  }
  EXPECT_THAT(
      [&] {
        load_labels(write("labels",
                          "\xFF\xFE"
                          "a\0"s));
      },
      FailsWith("UTF-16"));
}

}  // namespace
}  // namespace tarn::test
