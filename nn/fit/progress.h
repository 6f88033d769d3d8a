#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "nn/fit/history.h"

namespace tarn::nn {

class ProgressDisplay {
 public:
  /// The style is not `automatic`.
  ProgressDisplay(Progress style, std::int64_t epochs, std::int64_t steps_per_epoch);
  ProgressDisplay(const ProgressDisplay&) = delete;
  /// Leaves the cursor on a fresh line, for the message of an error.
  ~ProgressDisplay();

  void after_resume(const History& history);
  /// Shows the current epoch, unless it has only just done so.
  void after_step(const History& history);
  void after_epoch(const History& history);

 private:
  using Clock = std::chrono::steady_clock;

  std::string heading(std::size_t epoch) const;
  void show(const std::string& text, bool stays);

  Progress style_;
  std::int64_t epochs_;
  std::int64_t steps_per_epoch_;
  Clock::time_point last_shown_ = Clock::now();
  bool is_in_line_ = false;
};

}  // namespace tarn::nn
