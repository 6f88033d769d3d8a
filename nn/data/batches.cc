#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "io/elements.h"
#include "nn/data/prefetcher.h"
#include "nn/data/random.h"

namespace tarn::nn {
namespace {

void check(std::int64_t batch_size, const BatchOptions& options) {
  constexpr int most_workers = 256;
  if (batch_size < 1) fail("the batch size must be at least 1, but is {}", batch_size);
  if (options.rank < 0 || options.rank >= options.ranks) {
    fail("there is no rank {} among {}", options.rank, options.ranks);
  }
  if (options.workers < 0 || options.workers > most_workers) {
    fail("workers must be from 0 to {}, but is {}", most_workers, options.workers);
  }
}

/// The inputs or the targets of a batch, which must all be like those of its first sample.
class Stack {
 public:
  Stack(const char* name, const Tensor& first, std::int64_t first_index, std::int64_t count)
      : name_(name), first_(first), first_index_(first_index) {
    if (!first.defined()) return;
    Dims shape{count};
    for (const std::int64_t size : first.shape()) shape.push_back(size);
    all_ = Tensor::empty(shape, first.dtype());
  }

  void set(std::int64_t row, const Tensor& value, std::int64_t index) const {
    if (!value.defined() && !first_.defined()) return;
    if (!value.defined() || !first_.defined() || value.dtype() != first_.dtype() ||
        value.shape() != first_.shape()) {
      fail(
          "the {}s of a batch must be alike, but sample {} has {} and sample {} has {}; "
          "images can be resized or cropped to one size",
          name_, first_index_, describe(first_), index, describe(value));
    }
    std::ranges::copy(bytes_of(value.to(Device::cpu())),
                      bytes_of(all_).data() + static_cast<std::size_t>(row) * value.bytes());
  }

  const Tensor& all() const { return all_; }

 private:
  static std::string describe(const Tensor& value) {
    return value.defined() ? to_string(value.type()) : "none";
  }

  const char* name_;
  const Tensor& first_;
  std::int64_t first_index_;
  Tensor all_;
};

}  // namespace

struct Batches::Epoch {
  Dataset data;
  std::int64_t batch_size;
  BatchOptions options;
  /// Empty if it is not shuffled.
  std::vector<std::int64_t> order{};

  std::int64_t index_at(std::int64_t place) const {
    return order.empty() ? place : order.data()[place];
  }
  Sample sample_at(std::int64_t place) const {
    return data.at(index_at(place), options.seed, options.epoch);
  }
};

Batches::Batches(Dataset data, std::int64_t batch_size, const BatchOptions& options) {
  check(batch_size, options);
  Epoch epoch{std::move(data), batch_size, options};
  if (options.shuffle) {
    // No sample has this key.
    constexpr std::uint64_t order_key = ~std::uint64_t{0};
    const auto random = SampleRandom(options.seed).fork(static_cast<std::uint64_t>(options.epoch));
    epoch.order = permutation(epoch.data.size(), random.fork(order_key));
  }
  epoch_ = std::make_shared<const Epoch>(std::move(epoch));
  if (options.first_step < 0 || options.first_step > steps()) {
    fail("an epoch of {} steps cannot start at step {}", steps(), options.first_step);
  }
}

std::int64_t Batches::steps() const {
  const std::int64_t size = epoch_->data.size();
  return epoch_->options.drop_last ? size / epoch_->batch_size : ceil_div(size, epoch_->batch_size);
}

Batch Batches::at(std::int64_t step) const {
  if (step < 0 || step >= steps()) fail("an epoch of {} steps has no step {}", steps(), step);
  const Epoch& epoch = *epoch_;
  const std::int64_t start = step * epoch.batch_size;
  const std::int64_t joint = std::min(epoch.batch_size, epoch.data.size() - start);
  const std::int64_t begin = start + joint * epoch.options.rank / epoch.options.ranks;
  const std::int64_t count = start + joint * (epoch.options.rank + 1) / epoch.options.ranks - begin;
  // An empty share reads one too, for its types.
  const Sample first = epoch.sample_at(begin);
  const Stack inputs("input", first.input, epoch.index_at(begin), count);
  const Stack targets("target", first.target, epoch.index_at(begin), count);
  for (std::int64_t row = 0; row < count; ++row) {
    const Sample sample = row == 0 ? first : epoch.sample_at(begin + row);
    inputs.set(row, sample.input, epoch.index_at(begin + row));
    targets.set(row, sample.target, epoch.index_at(begin + row));
  }
  return {inputs.all(), targets.all()};
}

Batches::Iterator Batches::begin() const {
  const BatchOptions& options = epoch_->options;
  return Iterator(std::make_shared<Prefetcher>(*this, options.first_step, options.workers));
}

Batches::Iterator::Iterator(std::shared_ptr<Prefetcher> source)
    : source_(std::move(source)), batch_(source_->next()) {}

Batches::Iterator& Batches::Iterator::operator++() {
  batch_ = source_->next();
  return *this;
}

}  // namespace tarn::nn
