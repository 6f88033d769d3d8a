#include "bench/cpu/floor.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "bench/cpu/data.h"
#include "core/parallel.h"
#include "tarn/core/cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/cpu/floor.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef TARN_BENCH_FLOOR_TYPES
#define TARN_BENCH_FLOOR_TYPES
namespace tarn::bench {

/// Tensors move in blocks of this many words. A last, partial block is left out.
constexpr std::int64_t block_words = 64;

/// A tensor that moves in even steps, so that reads and writes overlap as in a copy.
struct Channel {
  std::uint32_t* words;
  /// In 65,536ths of a block, which spares each step a division.
  std::int64_t blocks_per_step;

  std::uint32_t* at(std::int64_t step) const {
    return words + (step * blocks_per_step >> 16) * block_words;
  }
};

}  // namespace tarn::bench
#endif

HWY_BEFORE_NAMESPACE();
namespace tarn::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void stream_steps(std::span<const Channel> reads, std::span<const Channel> writes,
                  bool bypass_cache, std::int64_t begin, std::int64_t end) {
  const hn::CappedTag<std::uint32_t, 16> d;
  const std::size_t lanes = hn::Lanes(d);
  auto seen = hn::Zero(d);
  for (std::int64_t step = begin; step < end; ++step) {
    for (const Channel& read : reads) {
      for (auto *at = read.at(step), *stop = read.at(step + 1); at < stop; at += 4 * lanes) {
        seen = hn::Xor(seen,
                       hn::Xor(hn::Xor(hn::Load(d, at), hn::Load(d, at + lanes)),
                               hn::Xor(hn::Load(d, at + 2 * lanes), hn::Load(d, at + 3 * lanes))));
      }
    }
    for (const Channel& write : writes) {
      auto *at = write.at(step), *stop = write.at(step + 1);
      if (bypass_cache) {
        for (; at < stop; at += lanes) hn::Stream(seen, d, at);
      } else {
        for (; at < stop; at += 2 * lanes) {
          hn::Store(seen, d, at);
          hn::Store(seen, d, at + lanes);
        }
      }
    }
  }
  if (bypass_cache) hwy::FlushStream();
}

}  // namespace tarn::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::bench {

HWY_EXPORT(stream_steps);

namespace {

std::int64_t blocks_of(const Tensor& tensor) {
  return static_cast<std::int64_t>(tensor.bytes() / sizeof(std::uint32_t)) / block_words;
}

std::vector<Channel> channels_of(const std::vector<Tensor>& tensors, std::int64_t steps) {
  std::vector<Channel> channels;
  for (const Tensor& tensor : tensors) {
    channels.push_back(
        {static_cast<std::uint32_t*>(tensor.raw_data()), (blocks_of(tensor) << 16) / steps});
  }
  return channels;
}

}  // namespace

std::vector<Contender> floor_contenders(const std::vector<Tensor>& reads,
                                        const std::vector<TensorType>& writes) {
  std::vector<Tensor> outputs;
  std::int64_t blocks = 0;
  for (const Tensor& read : reads) blocks += blocks_of(read);
  for (const TensorType& type : writes) {
    blocks += blocks_of(outputs.emplace_back(poisoned_tensor(type)));
  }
  const std::int64_t steps = blocks / 8 + 1;

  const auto contender = [&](const char* configuration, int threads, bool bypass_cache) {
    const auto stream = [=, in = channels_of(reads, steps), out = channels_of(outputs, steps)] {
      parallel_for(steps, threads, [&](std::int64_t begin, std::int64_t end, int) {
        HWY_DYNAMIC_DISPATCH(stream_steps)(in, out, bypass_cache, begin, end);
      });
    };
    return Contender{"floor", configuration, timed(stream), [outputs] { return outputs; }};
  };
  // One thread can only win on small tensors, and stores that bypass the cache on large ones.
  const bool small = blocks * block_words < (1 << 18);
  return {contender("plain stores", default_threads(), false),
          small ? contender("one thread", 1, false)
                : contender("streaming stores", default_threads(), true)};
}

}  // namespace tarn::bench
#endif
