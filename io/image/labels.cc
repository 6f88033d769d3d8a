#include <algorithm>

#include "io/file_kinds.h"
#include "io/files.h"
#include "tarn/io/image.h"

namespace tarn {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  InputFile file(path);
  const std::string start = file.peek(file_kind_bytes);
  refuse_known_kind(start, "a list of labels");
  if (start.find('\0') != start.npos) fail("it is not UTF-8 text; it may be UTF-16");
  const std::string text = file.read_text(file.bytes_left());
  std::string_view rest = text;
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  const char line_end = rest.find('\n') != rest.npos ? '\n' : '\r';
  std::vector<std::string> labels;
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find(line_end));
    labels.emplace_back(trimmed(line));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  // An empty line between others keeps its place, as a class with no name.
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) fail("it has no labels");
  return labels;
}

}  // namespace

std::vector<std::string> load_labels(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_labels(path); });
}

}  // namespace tarn
