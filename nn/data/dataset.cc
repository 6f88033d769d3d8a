#include <utility>

#include "core/fail.h"
#include "io/elements.h"
#include "io/image/planes.h"
#include "nn/data/random.h"
#include "tarn/nn/data.h"

namespace tarn::nn {
namespace {

/// Views of a tensor's rows.
class Rows {
 public:
  explicit Rows(const Tensor& all) {
    if (!all.defined()) return;
    all_ = std::make_shared<const Tensor>(all.to(Device::cpu()));
    type_ = {all.shape().slice(1, all.rank()), all.dtype()};
    bytes_ = type_.bytes();
  }

  Tensor operator[](std::int64_t index) const {
    if (!all_) return {};
    return Tensor::view(bytes_of(*all_).data() + static_cast<std::size_t>(index) * bytes_, type_,
                        Device::cpu(), all_);
  }

 private:
  std::shared_ptr<const Tensor> all_;
  TensorType type_;
  std::size_t bytes_ = 0;
};

std::int64_t count_rows(const char* name, const Tensor& tensor) {
  if (!tensor.defined() || tensor.rank() == 0) fail("the {} need an axis of samples", name);
  return tensor.shape()[0];
}

/// `change` gives the new input, from the old one and the sample's random numbers.
template <class Change>
Dataset::Transform on_input(Change change) {
  return [change = std::move(change)](Sample sample, SampleRandom& random) {
    sample.input = change(sample.input.to(Device::cpu()), random);
    return sample;
  };
}

}  // namespace

Dataset::Dataset(const Tensor& inputs, const Tensor& targets)
    : size_(count_rows("inputs", inputs)) {
  if (targets.defined() && count_rows("targets", targets) != size_) {
    fail("there are {} inputs but {} targets: {} and {}", size_, targets.shape()[0], inputs.type(),
         targets.type());
  }
  read_ = [x = Rows(inputs), y = Rows(targets)](std::int64_t index, SampleRandom&) {
    return Sample{x[index], y[index]};
  };
}

Dataset::Dataset(std::int64_t size, std::function<Sample(std::int64_t)> read,
                 std::vector<std::string> classes)
    : size_(size), classes_(std::move(classes)) {
  if (size < 0) fail("a data set cannot have {} samples", size);
  if (!read) fail("a data set needs a function that reads a sample");
  // Shared, so that copies of the data set do not copy what the function holds.
  read_ = [source = std::make_shared<const decltype(read)>(std::move(read))](
              std::int64_t index, SampleRandom&) { return (*source)(index); };
}

Sample Dataset::at(std::int64_t index, std::uint64_t seed, std::int64_t epoch) const {
  if (index < 0 || index >= size_) fail("a data set of {} has no sample {}", size_, index);
  SampleRandom random = SampleRandom(seed)
                            .fork(static_cast<std::uint64_t>(epoch))
                            .fork(static_cast<std::uint64_t>(index));
  Sample sample = with_context([&] { return fmt::format("sample {}", index); },
                               [&] { return read_(index, random); });
  if (!sample.input.defined()) fail("sample {} has no input", index);
  return sample;
}

Dataset Dataset::with_reader(std::int64_t size, Reader read) const {
  Dataset result = *this;
  result.size_ = size;
  result.read_ = std::move(read);
  return result;
}

Dataset Dataset::slice(std::int64_t first, std::int64_t last) const {
  if (first < 0 || first > last || last > size_) {
    fail("a data set of {} has no samples from {} up to {}", size_, first, last);
  }
  return with_reader(last - first, [read = read_, first](std::int64_t index, SampleRandom& random) {
    return read(first + index, random);
  });
}

Dataset Dataset::shuffled(std::uint64_t seed) const {
  const auto order =
      std::make_shared<const std::vector<std::int64_t>>(permutation(size_, SampleRandom(seed)));
  return with_reader(size_, [read = read_, order](std::int64_t index, SampleRandom& random) {
    return read(order->data()[index], random);
  });
}

Dataset Dataset::map(Transform transform) const {
  if (!transform) fail("a data set cannot be mapped through an empty function");
  return with_reader(size_, [read = read_, transform = std::move(transform)](std::int64_t index,
                                                                             SampleRandom& random) {
    return transform(read(index, random), random);
  });
}

Dataset Dataset::normalized(std::vector<double> mean, std::vector<double> std) const {
  images::check_statistics(mean, std);
  return map(on_input([mean = std::move(mean), std = std::move(std)](const Tensor& x, auto&) {
    return images::normalized(x, x.dtype() == DType::uint8 ? 1.0 / 255 : 1, mean, std);
  }));
}

Dataset Dataset::resized(std::int64_t height, std::int64_t width) const {
  images::require_possible({height, width});
  return map(on_input([=](const Tensor& x, auto&) {
    return images::resized(x, {height, width}, Interpolation::linear);
  }));
}

Dataset Dataset::resized(std::int64_t shorter_side) const {
  images::require_possible({shorter_side, shorter_side});
  return map(on_input([=](const Tensor& x, auto&) {
    return images::resized(x, images::with_shorter_side(images::size_of_planes(x), shorter_side),
                           Interpolation::linear);
  }));
}

Dataset Dataset::center_cropped(std::int64_t height, std::int64_t width) const {
  images::require_possible({height, width});
  return map(
      on_input([=](const Tensor& x, auto&) { return images::center_cropped(x, {height, width}); }));
}

Dataset Dataset::randomly_cropped(std::int64_t height, std::int64_t width,
                                  std::int64_t padding) const {
  images::require_possible({height, width});
  if (padding < 0 || padding > std::max(height, width)) {
    fail("a crop's padding must be from 0 to its size, but is {}", padding);
  }
  return map(on_input([=](const Tensor& x, SampleRandom& random) {
    const images::Size size = images::size_of_planes(x);
    const std::int64_t spare_rows = size.height + 2 * padding - height;
    const std::int64_t spare_columns = size.width + 2 * padding - width;
    if (spare_rows < 0 || spare_columns < 0) {
      fail("an image of the shape {} with padding {} is too small for a crop {} high and {} wide",
           x.shape(), padding, height, width);
    }
    const std::int64_t top = random.below(spare_rows + 1) - padding;
    const std::int64_t left = random.below(spare_columns + 1) - padding;
    return images::cropped(x, top, left, {height, width});
  }));
}

Dataset Dataset::randomly_flipped(double probability) const {
  if (!(probability >= 0 && probability <= 1)) {
    fail("a probability must be from 0 to 1, but is {}", probability);
  }
  return map(on_input([=](const Tensor& x, SampleRandom& random) {
    return random.uniform() < probability ? images::flipped(x) : x;
  }));
}

}  // namespace tarn::nn
