#include "cli/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace tarn::cli {
namespace {

/// It is no Error, which would be taken for a fault of the model at hand.
void require_printed(bool succeeded) {
  if (succeeded) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  // Drops fmt's quotes, and its escapes of the two characters that are harmless here.
  std::string result;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    result += quoted[i];
  }
  return result;
}

void print_verbatim(std::string_view text) {
  require_printed(std::fwrite(text.data(), 1, text.size(), stdout) == text.size());
}

void print_line(std::string_view text) { print_verbatim(printable(text) + '\n'); }

void finish_printing() { require_printed(std::fflush(stdout) == 0 && std::ferror(stdout) == 0); }

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "tarn: %s\n", printable(message).c_str());
}

void print_table(const Table& rows) {
  // One very long name should not push every row aside.
  constexpr std::size_t widest_column = 48;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(printable(row[i]).size(), widths[i], widest_column);
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:<{}}", printable(row[i]), widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print_verbatim(line + '\n');
  }
}

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB"}) {
    if (amount < 1024) return fmt::format("{:.1f} {}", amount, unit);
    amount /= 1024;
  }
  return fmt::format("{:.1f} GiB", amount);
}

}  // namespace tarn::cli
