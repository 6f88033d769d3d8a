// The format: the header's length in 8 bytes, the header in JSON, and then the tensors' bytes, with
// no gap and nothing after them.

#include "tarn/io/safetensors.h"

#include <array>
#include <nlohmann/json.hpp>
#include <string_view>

#include "core/arithmetic.h"
#include "core/memory_check.h"
#include "io/elements.h"
#include "io/file_kinds.h"
#include "io/files.h"

namespace tarn {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";
/// As in the format's own library.
constexpr std::uint64_t most_header_bytes = 100'000'000;
/// The format needs 3, and allows fields of any kind beside its own.
constexpr int most_header_depth = 64;

/// The format's name for each DType.
constexpr std::array<std::string_view, all_dtypes.size()> type_codes{
    "F32", "F64", "F16", "BF16", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL"};

struct Entry {
  std::string name;
  TensorType type;
  std::int64_t offset;
};

std::string label(const std::string& name) { return fmt::format("tensor {:?}", name); }

void check_header_length(std::uint64_t length) {
  if (length > most_header_bytes) fail("a header of {} bytes is too long for the format", length);
}

/// The parser has no limit of its own, and takes memory for every level.
void check_nesting(std::string_view json) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > most_header_depth) {
      fail("its header is nested more than {} deep", most_header_depth);
    }
  }
}

Json read_header(InputFile& file) {
  const std::string start = file.peek(file_kind_bytes);
  if (!looks_like_safetensors(start)) {
    refuse_known_kind(start, "a safetensors file");
    fail("it is not a safetensors file");
  }
  std::uint64_t length = 0;
  file.read_into(&length, sizeof length);
  check_header_length(length);
  const std::string text = file.read_text(length);
  check_nesting(text);
  // An empty object, of two or three bytes, is the worst case.
  constexpr double most_growth = 32;
  require_memory(most_growth * static_cast<double>(length), "its header");
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) fail("its header is not valid JSON");
  return header;
}

Dims read_counts(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) fail("it has no list {}", key);
  Dims counts;
  for (const Json& count : *list) {
    if (!count.is_number_unsigned() || count.get<std::int64_t>() < 0) {
      fail("{} must hold whole numbers from 0 to 2^63", key);
    }
    counts.push_back(count.get<std::int64_t>());
  }
  return counts;
}

DType read_dtype(const Json& entry) {
  const auto code = entry.find("dtype");
  if (code == entry.end() || !code->is_string()) fail("it has no dtype");
  const auto& name = code->get_ref<const std::string&>();
  const auto found = std::ranges::find(type_codes, name);
  if (found == type_codes.end()) fail("Tarn has no element type {:?}", name);
  return static_cast<DType>(found - type_codes.begin());
}

Entry read_entry(const std::string& name, const Json& entry) {
  const TensorType type{read_counts(entry, "shape"), read_dtype(entry)};
  const Dims range = read_counts(entry, "data_offsets");
  if (range.size() != 2 || range[1] - range[0] != static_cast<std::int64_t>(type.bytes())) {
    fail("{} needs {} bytes, but its data_offsets are {}", type, type.bytes(), range);
  }
  return {name, type, range[0]};
}

std::map<std::string, std::string> read_metadata(const Json& entry) {
  std::map<std::string, std::string> metadata;
  if (!entry.is_null() && !entry.is_object()) fail("its metadata is not a JSON object");
  for (const auto& [key, value] : entry.items()) {
    if (!value.is_string()) fail("its metadata {:?} is not text", key);
    metadata[key] = value.get<std::string>();
  }
  return metadata;
}

/// Sorts the entries as they lie in the file, and checks that they fill it exactly. After that, a
/// header cannot ask for more memory than the file's size.
void arrange(std::vector<Entry>& entries, std::size_t data_bytes) {
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return a.offset != b.offset ? a.offset < b.offset : a.type.bytes() < b.type.bytes();
  });
  std::size_t end = 0;
  for (const Entry& entry : entries) {
    if (static_cast<std::size_t>(entry.offset) != end) {
      fail("{} starts at byte {}, but the data before it ends at {}", label(entry.name),
           entry.offset, end);
    }
    end += entry.type.bytes();
    if (end > data_bytes) {
      fail("the file is cut short: {} ends at byte {} of the data, which has {}", label(entry.name),
           end, data_bytes);
    }
  }
  if (end != data_bytes) fail("{} bytes follow its last tensor", data_bytes - end);
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  InputFile file(path);
  const Json header = read_header(file);
  Safetensors contents;
  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() == metadata_key) {
      contents.metadata = read_metadata(item.value());
    } else {
      entries.push_back(with_context([&] { return label(item.key()); },
                                     [&] { return read_entry(item.key(), item.value()); }));
    }
  }
  arrange(entries, file.bytes_left());
  for (const Entry& entry : entries) {
    const Tensor& tensor = contents.tensors[entry.name] = Tensor::empty(entry.type);
    file.read_into(tensor.raw_data(), tensor.bytes());
    normalise_booleans(tensor);
  }
  return contents;
}

using NamedTensor = std::pair<const std::string, Tensor>;

/// The widest elements first, so that a reader that maps the file finds every tensor aligned.
std::vector<const NamedTensor*> in_file_order(const Safetensors& contents) {
  std::vector<const NamedTensor*> order;
  for (const std::size_t width : {8, 4, 2, 1}) {
    for (const NamedTensor& named : contents.tensors) {
      if (named.first == metadata_key) fail("no tensor may have the name {}", metadata_key);
      if (!named.second.defined()) fail("{} is undefined", label(named.first));
      if (size_of(named.second.dtype()) == width) order.push_back(&named);
    }
  }
  return order;
}

std::string header_for(const Safetensors& contents, const std::vector<const NamedTensor*>& order) {
  Json header = Json::object();
  for (const auto& [key, value] : contents.metadata) header[metadata_key][key] = value;
  std::size_t end = 0;
  for (const NamedTensor* named : order) {
    const Tensor& tensor = named->second;
    Json& entry = header[named->first];
    entry["dtype"] = std::string(type_codes[static_cast<std::size_t>(tensor.dtype())]);
    entry["shape"] = Json::array();
    for (const std::int64_t size : tensor.shape()) entry["shape"].push_back(size);
    entry["data_offsets"] = {end, end + tensor.bytes()};
    end += tensor.bytes();
  }
  try {
    std::string text = header.dump();
    text.resize(round_up<std::size_t>(text.size(), 8), ' ');
    return text;
  } catch (const Json::type_error&) {
    fail("names and metadata must be UTF-8 text");
  }
}

void write_safetensors(const Safetensors& contents, const std::filesystem::path& path) {
  const std::vector<const NamedTensor*> order = in_file_order(contents);
  const std::string header = header_for(contents, order);
  const std::uint64_t length = header.size();
  check_header_length(length);
  OutputFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(std::as_bytes(std::span(header)));
  for (const NamedTensor* named : order) file.write(bytes_of(named->second.to(Device::cpu())));
  file.commit();
}

}  // namespace

Safetensors load_safetensors(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_safetensors(path); });
}

void save_safetensors(const Safetensors& contents, const std::filesystem::path& path) {
  with_path(path, [&] { write_safetensors(contents, path); });
}

}  // namespace tarn
