#pragma once

// Data sets, and the batches that a training loop takes from them.
//
// The order of samples and every random change to one follow from the seed, the epoch and the
// sample's index alone. So a run that resumes at any step sees the same bits as an unbroken one.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "tarn/core/tensor.h"

namespace tarn::nn {

/// One input and what a model should make of it. The target is undefined where there is none.
struct Sample {
  Tensor input{};
  Tensor target{};
};

/// Samples, stacked along a new first axis, on the host. Nothing else refers to the tensors.
struct Batch {
  Tensor inputs{};
  Tensor targets{};
};

/// Random numbers that are the same on every machine. <random>'s distributions accept it.
class SampleRandom {
 public:
  using result_type = std::uint64_t;

  explicit SampleRandom(std::uint64_t seed = 0) : state_(seed) {}
  /// An independent generator for each value of `key`.
  SampleRandom fork(std::uint64_t key) const;

  result_type operator()();
  /// From 0 up to, but not including, `count`.
  std::int64_t below(std::int64_t count);
  /// From 0 up to, but not including, 1.
  double uniform();

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

 private:
  std::uint64_t state_;
};

/// Samples by index. Copies share the data, and each transform gives a new Dataset.
class Dataset {
 public:
  /// It must not write the tensors that it is given, which may be the data set's own.
  using Transform = std::function<Sample(Sample, SampleRandom&)>;

  /// One sample for each index of the first axis. It shares the memory of host tensors.
  explicit Dataset(const Tensor& inputs, const Tensor& targets = {});
  /// The user's own source. With several workers, `read` is called from several threads at once.
  Dataset(std::int64_t size, std::function<Sample(std::int64_t)> read,
          std::vector<std::string> classes = {});

  std::int64_t size() const { return size_; }
  /// The name of each label, where the source has them.
  const std::vector<std::string>& classes() const { return classes_; }
  /// A sample, as `batches` gives it for that seed and epoch.
  Sample at(std::int64_t index, std::uint64_t seed = 0, std::int64_t epoch = 0) const;

  /// The samples from `first` up to, but not including, `last`.
  Dataset slice(std::int64_t first, std::int64_t last) const;
  /// The samples in another, fixed order. Slice it to split off a validation set.
  Dataset shuffled(std::uint64_t seed) const;
  Dataset map(Transform transform) const;

  // The rest are for inputs that are images, with the axes (channels, height, width).

  /// float32 `(x - mean) / std`, with one number for each channel or one for all. A uint8 input is
  /// scaled to 0..1 first.
  Dataset normalized(std::vector<double> mean = {0}, std::vector<double> std = {1}) const;
  /// Linear, with antialiasing.
  Dataset resized(std::int64_t height, std::int64_t width) const;
  /// The same, keeping the aspect ratio.
  Dataset resized(std::int64_t shorter_side) const;
  /// Zeros fill what a smaller image leaves.
  Dataset center_cropped(std::int64_t height, std::int64_t width) const;
  /// From anywhere in the image, after `padding` zeros are added on each side.
  Dataset randomly_cropped(std::int64_t height, std::int64_t width, std::int64_t padding = 0) const;
  /// Left to right.
  Dataset randomly_flipped(double probability = 0.5) const;

 private:
  using Reader = std::function<Sample(std::int64_t, SampleRandom&)>;
  Dataset with_reader(std::int64_t size, Reader read) const;

  std::int64_t size_ = 0;
  Reader read_;
  std::vector<std::string> classes_;
};

/// The two IDX files of a set like MNIST, gzipped or not. Bytes of shape (N, H, W) give float32
/// images (1, H, W) in 0..1, and integer labels give int64.
Dataset idx_dataset(const std::filesystem::path& inputs, const std::filesystem::path& labels);

/// Two .npy files. Integer targets give int64.
Dataset npy_dataset(const std::filesystem::path& inputs, const std::filesystem::path& targets);

/// The PNG and JPEG files under `root`/CLASS/, as float32 (channels, height, width) in 0..1. A
/// label is an int64: the place of the class among the sorted names. Files are read when needed.
Dataset image_folder(const std::filesystem::path& root, int channels = 3);

struct BatchOptions {
  bool shuffle = true;
  std::uint64_t seed = 0;
  /// Each epoch has its own order and its own random transforms.
  std::int64_t epoch = 0;
  /// How many batches of the epoch to skip, without reading them.
  std::int64_t first_step = 0;
  /// Leaves out a short last batch.
  bool drop_last = false;
  /// For data-parallel training. Each rank gets its share of every batch, and the shares, joined in
  /// order, are what one process would get. A share of a short batch may have no samples.
  int rank = 0;
  int ranks = 1;
  /// Threads that prepare batches ahead. With 0, the loop's own thread makes each when it is due.
  int workers = 1;
};

/// The batches of one epoch, for a range-based `for`. An error in reading a sample is thrown from
/// the loop, when its batch is due.
class Batches {
 public:
  class Iterator;

  Batches(Dataset data, std::int64_t batch_size, const BatchOptions& options = {});

  /// How many batches the epoch has, those before `first_step` included.
  std::int64_t steps() const;
  /// Makes one batch now.
  Batch at(std::int64_t step) const;

  Iterator begin() const;
  std::default_sentinel_t end() const { return {}; }

 private:
  struct Epoch;
  std::shared_ptr<const Epoch> epoch_;
};

class Prefetcher;

class Batches::Iterator {
 public:
  using value_type = Batch;
  using difference_type = std::ptrdiff_t;

  const Batch& operator*() const { return batch_; }
  Iterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const { return !batch_.inputs.defined(); }

 private:
  friend class Batches;
  explicit Iterator(std::shared_ptr<Prefetcher> source);

  std::shared_ptr<Prefetcher> source_;
  Batch batch_;
};

/// `for (auto [images, labels] : batches(train, 64, {.epoch = epoch})) ...`
inline Batches batches(const Dataset& data, std::int64_t batch_size,
                       const BatchOptions& options = {}) {
  return {data, batch_size, options};
}

}  // namespace tarn::nn
