#include "tarn/graph/variable.h"

#include <algorithm>

#include "core/buffer_checks.h"
#include "core/fail.h"

namespace tarn {
namespace {

std::uint64_t next_version() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

Variable::Variable(std::string name, const Tensor& value, bool trainable)
    : name_(std::move(name)),
      type_(value.type()),
      trainable_(trainable),
      version_(next_version()),
      copies_{value} {}

Tensor Variable::value(Device device) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(copies_, device, &Tensor::device);
  return found != copies_.end() ? *found : copies_.emplace_back(copies_.front().to(device));
}

bool Variable::overlaps(const Tensor& tensor) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(copies_, [&](const Tensor& copy) { return overlap(copy, tensor); });
}

void Variable::assign(const Tensor& value) {
  if (!can_hold(type_, value.type())) {
    fail("variable \"{}\" is {}, and cannot take {}", name_, type_, value.type());
  }
  // New memory, because a run on another thread may still be reading the old.
  mark_written(value.viewed_as(type_).clone());
}

void Variable::mark_written(const Tensor& copy) {
  const std::lock_guard lock(mutex_);
  copies_.assign(1, copy);
  version_.store(next_version(), std::memory_order_release);
}

}  // namespace tarn
