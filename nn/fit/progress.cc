#include "nn/fit/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

namespace tarn::nn {
namespace {

using namespace std::chrono_literals;

std::string describe(const Metrics& metrics) {
  const std::string loss = fmt::format("loss {:.4f}", metrics.loss);
  if (!metrics.accuracy) return loss;
  return fmt::format("{}  acc {:.1f}%", loss, 100 * *metrics.accuracy);
}

std::string speed(const EpochRecord& record) {
  return fmt::format("{:.0f}/s", static_cast<double>(record.training.samples) / record.seconds);
}

std::string clock_time(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string bar(double done) {
  constexpr std::size_t width = 16;
  return fmt::format("[{:{}}]", std::string(static_cast<std::size_t>(done * width), '='), width);
}

/// A line that wraps cannot be drawn over.
std::size_t usable_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1U : 79;
}

}  // namespace

ProgressDisplay::ProgressDisplay(Progress style, std::int64_t epochs, std::int64_t steps_per_epoch)
    : style_(style), epochs_(epochs), steps_per_epoch_(steps_per_epoch) {}

ProgressDisplay::~ProgressDisplay() {
  if (is_in_line_) std::fputs("\n", stdout);
}

void ProgressDisplay::after_resume(const History& history) {
  show(fmt::format("carrying on from the checkpoint, after {} epoch(s) and {} batch(es)",
                   history.finished.size(), history.step),
       true);
}

void ProgressDisplay::after_step(const History& history) {
  const bool has_bar = style_ == Progress::bar;
  if (Clock::now() - last_shown_ < (has_bar ? 100ms : 30s) && (is_in_line_ || !has_bar)) return;
  const EpochRecord& record = history.current;
  const double done = static_cast<double>(history.step) / static_cast<double>(steps_per_epoch_);
  const double epochs_left = static_cast<double>(epochs_ - std::ssize(history.finished)) - done;
  show(fmt::format("{} {}  {}  {}  {} left", heading(history.finished.size() + 1),
                   has_bar ? bar(done) : fmt::format("at {:.0f}%", 100 * done),
                   describe(record.training), speed(record),
                   clock_time(epochs_left * record.seconds / done)),
       !has_bar);
}

void ProgressDisplay::after_epoch(const History& history) {
  const EpochRecord& record = history.finished.back();
  show(fmt::format("{}  {}  {}  {}{}", heading(history.finished.size()), describe(record.training),
                   speed(record), clock_time(record.seconds),
                   record.validation ? "  val " + describe(*record.validation) : ""),
       true);
}

std::string ProgressDisplay::heading(std::size_t epoch) const {
  return fmt::format("epoch {}/{}", epoch, epochs_);
}

void ProgressDisplay::show(const std::string& text, bool stays) {
  if (style_ == Progress::none) return;
  constexpr const char* erase_line = "\r\x1b[K";
  std::fputs(is_in_line_ ? erase_line : "", stdout);
  std::fputs((stays ? text + "\n" : text.substr(0, usable_columns())).c_str(), stdout);
  std::fflush(stdout);
  is_in_line_ = !stays;
  last_shown_ = Clock::now();
}

}  // namespace tarn::nn
