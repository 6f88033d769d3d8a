#pragma once

// All that `tarn` prints goes through here, because names in a model may hold any bytes.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::cli {

/// With escapes for control characters and invalid UTF-8.
std::string printable(std::string_view text);

/// For text that holds no names, or only escaped ones. Like the others, it throws if it cannot
/// write.
void print_verbatim(std::string_view text);
void print_line(std::string_view text);
/// Writes what is still buffered.
void finish_printing();
void print_error(std::string_view message);

using Table = std::vector<std::vector<std::string>>;

/// Indented, in aligned columns.
void print_table(const Table& rows);

/// For example "1.5 MiB".
std::string format_bytes(std::size_t bytes);

}  // namespace tarn::cli
