#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bench/cpu/task.h"

namespace tarn::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// One library, in one configuration, ready to run one task again and again.
struct Contender {
  std::string library;
  std::string configuration;
  /// Makes that many calls and gives the seconds that they took.
  std::function<double(std::int64_t calls)> time;
  /// What the last call computed.
  std::function<std::vector<Tensor>()> results{};
  /// Called with true before its turn and with false after, if it has threads of its own.
  std::function<void(bool)> set_running{};
};

/// A Contender's `time`, for work in this process.
template <class Call>
auto timed(Call call) {
  return [call = std::move(call)](std::int64_t calls) mutable {
    const Clock::time_point start = Clock::now();
    for (std::int64_t i = 0; i < calls; ++i) call();
    return seconds_since(start);
  };
}

/// A task with its data.
struct Workload {
  Task task;
  std::vector<Tensor> operands;
  /// The output's gradient, for the backward pass.
  Tensor dy{};
  /// The output, or for the backward pass the gradients of `differentiated_operands`.
  std::vector<TensorType> result_types{};
};

/// A library that Tarn is compared with.
struct Peer {
  /// With its version.
  std::string name;
  /// Each configuration in which it can run the workload. They hold until the next call.
  std::function<std::vector<Contender>(const Workload&)> prepare;
};

}  // namespace tarn::bench
