#include "ops/elementwise/cpu/pattern.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace tarn::elementwise::cpu {
namespace {

WindowPair find_pair(std::span<const std::int32_t> offsets) {
  const auto lanes = static_cast<std::int32_t>(offsets.size());
  const auto [least, most] = std::ranges::minmax(offsets);
  const WindowPair pair{least, most - lanes + 1};
  const auto is_between = [&](std::int32_t at) {
    return at >= pair.lower + lanes && at < pair.upper;
  };
  return std::ranges::any_of(offsets, is_between) ? WindowPair() : pair;
}

}  // namespace

Pattern::Pattern(const Plan& plan, const Tiling& tiling, int operand, bool indexed, bool changes)
    : spread_(plan.compute == DType::float32 ? vector_rows().spread : nullptr),
      lanes_(vector_rows().lanes) {
  const std::int64_t size = tiling.steps * tiling.inner;
  offsets_.resize(static_cast<std::size_t>(round_up<std::int64_t>(size, lanes_)));
  std::int32_t* const offsets = offsets_.data();
  std::int64_t inner = 1;
  for (int axis = 0; axis <= tiling.axis; ++axis) {
    const std::int64_t end = axis == tiling.axis ? size : inner * plan.axes[axis].size;
    const auto stride = static_cast<std::int32_t>(plan.axes[axis].strides[operand]);
    for (std::int64_t i = inner; i < end; ++i) offsets[i] = offsets[i - inner] + stride;
    inner = end;
  }
  std::fill(offsets_.begin() + size, offsets_.end(), offsets[size - 1]);
  if (spread_ == nullptr) return;

  windows_ = find_windows();
  if (indexed) {
    std::vector<std::int32_t> distinct = find_distinct_vectors();
    needs_spreading_ =
        !changes || 4 * distinct.size() <= offsets_.size() || std::ranges::min(windows_) < 0;
    if (needs_spreading_) {
      offsets_ = std::move(distinct);
      windows_ = find_windows();
    }
  }
  auto offset = offsets_.begin();
  for (const std::int32_t window : windows_) {
    if (window < 0) pairs_.push_back(find_pair({offset, offset + lanes_}));
    for (int lane = 0; lane < lanes_; ++lane) *offset++ -= std::max(window, 0);
  }
}

std::vector<std::int32_t> Pattern::find_distinct_vectors() {
  std::vector<std::int32_t> distinct;
  // The last vector that starts with the same offset is the only one worth comparing with.
  std::vector<std::int32_t> last_with_start(offsets_.size(), -1);
  for (auto vector = offsets_.begin(); vector != offsets_.end(); vector += lanes_) {
    std::int32_t& at = last_with_start.data()[*vector];
    if (at < 0 || !std::equal(vector, vector + lanes_, distinct.begin() + at)) {
      at = static_cast<std::int32_t>(distinct.size());
      distinct.insert(distinct.end(), vector, vector + lanes_);
    }
    vectors_.push_back(at);
    written_.push_back(static_cast<std::int32_t>(distinct.size()));
  }
  return distinct;
}

std::vector<std::int32_t> Pattern::find_windows() const {
  std::vector<std::int32_t> windows;
  windows.reserve(offsets_.size() / static_cast<std::size_t>(lanes_));
  for (auto vector = offsets_.begin(); vector != offsets_.end(); vector += lanes_) {
    const auto [least, most] = std::ranges::minmax(std::span(vector, vector + lanes_));
    windows.push_back(most - least < lanes_ ? least : -1);
  }
  return windows;
}

void Pattern::spread(const void* from, void* to, std::int64_t count) const {
  if (!written_.empty()) count = written_.data()[(static_cast<int>(count) - 1) / lanes_];
  const std::int32_t* const offsets = offsets_.data();
  if (spread_ != nullptr) {
    return spread_(static_cast<const float*>(from), offsets, windows_.data(), pairs_.data(),
                   static_cast<float*>(to), count);
  }
  // The other compute types all have this size.
  constexpr std::int64_t wide = sizeof(double);
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(to) + i * wide,
                static_cast<const std::byte*>(from) + offsets[i] * wide, wide);
  }
}

}  // namespace tarn::elementwise::cpu
