#include "nn/trainer/buckets.h"

#include "core/arithmetic.h"
#include "tarn/core/backend.h"

namespace tarn::nn {
namespace {

/// Large enough that a message's latency is lost in its transfer, and small enough that the
/// library's buffers stay modest. A larger tensor has a block to itself.
constexpr std::size_t bucket_bytes = std::size_t{16} << 20;

std::size_t room_for(const TensorType& type) { return round_up(type.bytes(), Backend::alignment); }

}  // namespace

Buckets::Buckets(const std::vector<TensorType>& types, Device device) {
  for (auto first = types.begin(); first != types.end();) {
    const DType dtype = first->dtype;
    std::size_t bytes = room_for(*first);
    auto last = first + 1;
    for (; last != types.end() && last->dtype == dtype; ++last) {
      if (bytes + room_for(*last) > bucket_bytes) break;
      bytes += room_for(*last);
    }
    const auto size = static_cast<std::int64_t>(bytes / size_of(dtype));
    blocks_.push_back(Tensor::zeros({size}, dtype, device));
    for (auto* place = static_cast<std::byte*>(blocks_.back().raw_data()); first != last; ++first) {
      tensors_.push_back(Tensor::view(place, *first, device));
      place += room_for(*first);
    }
  }
}

void Buckets::clear() const {
  for (const Tensor& block : blocks_) {
    Backend::of(block.device()).zero(block.raw_data(), block.bytes(), nullptr);
  }
}

void Buckets::copy_from(const Buckets& other) const {
  for (std::size_t i = 0; i < blocks_.size(); ++i) blocks_[i].copy_from(other.blocks_[i]);
}

}  // namespace tarn::nn
