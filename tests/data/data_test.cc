#include "tarn/nn/data.h"

#include <atomic>
#include <numeric>
#include <set>

#include "tarn/io/image.h"
#include "tarn/io/npy.h"
#include "tests/support/expect_error.h"
#include "tests/support/folder.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using namespace nn;
using namespace std::string_literals;
using testing::ElementsAre;
using Values = std::vector<double>;

Values counting(std::int64_t count) {
  Values values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// Images of (1, 2, 3) whose pixels count on, with their index as the label.
Dataset numbered(std::int64_t count) {
  return Dataset(tensor_of({{count, 1, 2, 3}}, counting(6 * count)),
                 tensor_of({{count}, DType::int64}, counting(count)));
}

std::vector<Values> collect(const Batches& range, Tensor Batch::* part = &Batch::targets) {
  std::vector<Values> all;
  for (const Batch& batch : range) all.push_back((batch.*part).to_doubles());
  return all;
}

TEST(Batches, KeepTheOrderAndAShortLastOne) {
  EXPECT_EQ(collect(batches(numbered(5), 2, {.shuffle = false})),
            (std::vector<Values>{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(collect(batches(numbered(5), 2, {.drop_last = true})).size(), 2);
  EXPECT_TRUE(collect(batches(numbered(0), 2)).empty());
  for (const auto& [images, labels] : batches(numbered(6), 3)) {
    EXPECT_EQ(images.type(), (TensorType{{3, 1, 2, 3}}));
    EXPECT_EQ(images.to_doubles()[12], 6 * labels.to_doubles()[2]);
  }
  EXPECT_FALSE(batches(Dataset(Tensor::zeros({2}, DType::int8)), 2).at(0).targets.defined());
}

TEST(Batches, ShuffleBySeedAndEpoch) {
  std::set<Values> orders;
  for (const std::uint64_t seed : {0, 1, 2}) {
    for (const std::int64_t epoch : {0, 1, 2}) {
      const Values order = collect(batches(numbered(30), 30, {.seed = seed, .epoch = epoch}))[0];
      EXPECT_THAT(order, testing::UnorderedElementsAreArray(counting(30)));
      orders.insert(order);
    }
  }
  EXPECT_EQ(orders.size(), 9);
  // SplitMix64's published first number. Checkpoints depend on the stream.
  EXPECT_EQ(SampleRandom(0)(), 0xE220A8397B1DCDAF);
}

TEST(Batches, AreTheSameHoweverTheyAreTaken) {
  const Dataset data = numbered(21).randomly_cropped(2, 3, 1).randomly_flipped();
  const auto images = [&](BatchOptions options) {
    options.epoch = 3;
    return collect(batches(data, 5, options), &Batch::inputs);
  };
  const std::vector<Values> whole = images({.workers = 0});
  EXPECT_EQ(images({.workers = 3}), whole);
  EXPECT_EQ(images({.first_step = 2}), std::vector(whole.begin() + 2, whole.end()));
  EXPECT_TRUE(images({.first_step = 5}).empty());
  std::vector<Values> joined(whole.size());
  for (int rank = 0; rank < 3; ++rank) {
    const std::vector<Values> shares = images({.rank = rank, .ranks = 3});
    ASSERT_EQ(shares.size(), whole.size());
    for (std::size_t i = 0; i < shares.size(); ++i) {
      joined[i].insert(joined[i].end(), shares[i].begin(), shares[i].end());
    }
  }
  EXPECT_EQ(joined, whole);
}

TEST(Batches, ThrowWhenTheBadBatchIsDueAndStopWhenLeft) {
  std::atomic<int> reads = 0;
  const Dataset data(1000, [&](std::int64_t index) {
    ++reads;
    if (index == 7) throw std::domain_error("mine");
    return Sample{Tensor::scalar(index)};
  });
  int steps = 0;
  const auto loop = [&] {
    for ([[maybe_unused]] const Batch& batch : batches(data, 2, {.shuffle = false, .workers = 2}))
      ++steps;
  };
  EXPECT_THROW(loop(), std::domain_error);
  EXPECT_EQ(steps, 3);
  EXPECT_LE(reads, 16);
}

TEST(Batches, NameWhatIsWrong) {
  const Dataset uneven(
      2, [](std::int64_t index) { return Sample{Tensor::zeros({index}, DType::int8)}; });
  EXPECT_THAT([&] { collect(batches(uneven, 2)); }, FailsWith("sample 0 has int8 (0)", "sample 1"));
  EXPECT_THAT([&] { batches(uneven, 0); }, FailsWith("batch size"));
  EXPECT_THAT([&] { batches(uneven, 1, {.first_step = 3}); }, FailsWith("step 3"));
  EXPECT_THAT([&] { batches(uneven, 1, {.rank = 1}); }, FailsWith("rank 1"));
  EXPECT_THAT([&] { uneven.randomly_flipped(1).at(1); },
              FailsWith("sample 1", "(channels, height, width)"));
  EXPECT_THAT([&] { numbered(1).randomly_cropped(3, 3).at(0); }, FailsWith("too small"));
  EXPECT_THAT([&] { Dataset(Tensor::zeros({2}, DType::int8), Tensor::zeros({3}, DType::int8)); },
              FailsWith("2 inputs but 3 targets"));
}

TEST(Dataset, TransformsImages) {
  const Dataset data = numbered(3).slice(1, 3);
  const auto first = [](const Dataset& changed) { return changed.at(0).input.to_doubles(); };
  EXPECT_THAT(first(data.randomly_flipped(1)), ElementsAre(8, 7, 6, 11, 10, 9));
  EXPECT_THAT(first(data.normalized({6}, {0.5})), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_THAT(first(data.center_cropped(4, 1)), ElementsAre(0, 7, 10, 0));
  EXPECT_THAT(first(data.resized(1, 3)), ElementsAre(7.5, 8.5, 9.5));
  EXPECT_EQ(data.resized(4).at(0).input.shape(), (Dims{1, 4, 6}));
  EXPECT_THAT(first(data.randomly_flipped(0)), ElementsAre(6, 7, 8, 9, 10, 11));

  // Nine places, each flipped or not.
  const Dataset varied = data.randomly_cropped(2, 3, 1).randomly_flipped();
  std::set<Values> seen;
  for (int epoch = 0; epoch < 300; ++epoch) seen.insert(varied.at(0, 0, epoch).input.to_doubles());
  EXPECT_EQ(seen.size(), 18);

  const Values order = collect(batches(numbered(20).shuffled(1), 20, {.shuffle = false}))[0];
  EXPECT_NE(order, counting(20));
  EXPECT_THAT(order, testing::UnorderedElementsAreArray(counting(20)));
}

using DataFiles = WithFolder;

TEST_F(DataFiles, IdxAndNpy) {
  const auto labels = write("labels", "\0\0\x08\1\0\0\0\2\7\3"s);
  const auto images = write("images", "\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\1\2\0\xFF"s);
  const Sample sample = idx_dataset(images, labels).at(1);
  EXPECT_EQ(sample.input.type(), (TensorType{{1, 1, 2}}));
  EXPECT_THAT(sample.input.to_doubles(), ElementsAre(0, 1));
  EXPECT_THAT(sample.target.to_vector<std::int64_t>(), ElementsAre(3));

  save_npy(Tensor::from<float>({2, 1}, {5, 6}), folder / "x.npy");
  save_npy(Tensor::from<std::int32_t>({3}, {1, 2, 3}), folder / "y.npy");
  EXPECT_THAT(npy_dataset(folder / "x.npy", folder / "x.npy").at(1).target.to_vector<float>(),
              ElementsAre(6));
  EXPECT_THAT([&] { npy_dataset(folder / "x.npy", folder / "y.npy"); },
              FailsWith("y.npy", "3 targets"));
}

TEST_F(DataFiles, FolderOfImages) {
  EXPECT_THAT([&] { image_folder(folder); }, FailsWith("one folder for each class"));
  for (const char* stray : {"README", ".git/a.png", "__MACOSX/cat/a.png", "cat/._a.png",
                            "cat/Thumbs.db", "cow/notes.txt", "dog/old/.keep"}) {
    write(stray, "text");
  }
  save_png(Tensor::from<std::uint8_t>({1, 1}, {255}), folder / "cat/a.PNG");
  save_png(Tensor::from<std::uint8_t>({1, 2, 3}, {255, 0, 0, 255, 0, 255}),
           folder / "dog/old/b.jpeg");
  std::filesystem::create_directory_symlink("..", folder / "dog/old/loop");
  const Dataset data = image_folder(folder);
  EXPECT_THAT(data.classes(), ElementsAre("cat", "cow", "dog"));
  ASSERT_EQ(data.size(), 2);
  const Batch batch = batches(data.resized(1, 2), 2, {.shuffle = false}).at(0);
  EXPECT_THAT(batch.inputs.to_doubles(), ElementsAre(1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 1));
  EXPECT_THAT(batch.targets.to_vector<std::int64_t>(), ElementsAre(0, 2));

  write("cow/broken.jpg", "\xFF\xD8\xFF");
  EXPECT_THAT([&] { collect(batches(image_folder(folder), 1)); },
              FailsWith("cow/broken.jpg", "damaged"));
  write("cow/c.webp", "");
  EXPECT_THAT([&] { image_folder(folder); }, FailsWith("cow/c.webp", "only PNG and JPEG"));
}

}  // namespace
}  // namespace tarn::test
