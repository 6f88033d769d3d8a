#include "tarn/io/npy.h"

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "core/arithmetic.h"
#include "io/elements.h"
#include "io/file_kinds.h"
#include "io/files.h"
#include "io/npy_writer.h"
#include "tarn/graph/attributes.h"

namespace tarn {
namespace {

/// All that version 1.0 can hold. Only structured arrays need more.
constexpr std::uint32_t most_dictionary_bytes = 65'535;

/// NumPy's name for each DType, without the byte order.
constexpr std::array<std::string_view, all_dtypes.size()> type_codes{
    "f4", "f8", "f2", "", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"};

struct Header {
  TensorType type;
  bool is_big_endian = false;
  bool is_fortran_order = false;
};

/// The header's Python dictionary, without blanks and with one kind of quote.
std::string read_dictionary(InputFile& file) {
  const std::string start = file.peek(file_kind_bytes);
  if (!start.starts_with(npy_mark)) {
    refuse_known_kind(start, "a .npy file");
    fail("it is not a .npy file");
  }
  file.seek(npy_mark.size());
  std::uint8_t version[2] = {};
  file.read_into(version, sizeof version);
  if (version[0] < 1 || version[0] > 3) {
    fail(".npy version {}.{} is not supported", version[0], version[1]);
  }
  std::uint32_t length = 0;
  file.read_into(&length, version[0] == 1 ? 2 : 4);
  if (length > most_dictionary_bytes) {
    fail("a header of {} bytes is above the limit of {}", length, most_dictionary_bytes);
  }
  std::string dictionary = file.read_text(length);
  std::erase_if(dictionary, [](unsigned char c) { return c <= ' '; });
  std::ranges::replace(dictionary, '"', '\'');
  return dictionary;
}

std::string entry_of(std::string_view dictionary, std::string_view key) {
  const std::string start = fmt::format("'{}':", key);
  const std::size_t place = dictionary.find(start);
  if (place == std::string_view::npos) fail("its header has no {}", key);
  const std::string_view rest = dictionary.substr(place + start.size());
  if (rest.starts_with('[')) fail("it holds a structured array, not a tensor");
  return std::string(rest.substr(0, rest.starts_with('(') ? rest.find(')') + 1  //
                                                          : rest.find_first_of(",}")));
}

DType parse_dtype(std::string_view description) {
  std::string_view code = description;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto found = std::ranges::find(type_codes, code);
  if (code.empty() || found == type_codes.end()) {
    fail("its element type '{}' is not a float of 16 to 64 bits, an integer or bool", description);
  }
  return static_cast<DType>(found - type_codes.begin());
}

Header read_header(InputFile& file) {
  const std::string dictionary = read_dictionary(file);
  std::string description = entry_of(dictionary, "descr");
  std::erase(description, '\'');
  std::string shape = entry_of(dictionary, "shape");
  if (!shape.starts_with('(')) fail("its shape is not a tuple");
  std::erase(shape, 'L');  // Python 2's suffix for long integers
  return {{TextCodec<Dims>::parse(shape), parse_dtype(description)},
          description.starts_with('>'),
          TextCodec<bool>::parse(entry_of(dictionary, "fortran_order"))};
}

/// `source` has its first axis running fastest.
Tensor to_row_major(const Tensor& source) {
  const Tensor result = Tensor::empty(source.type());
  const Dims& shape = source.shape();
  const std::size_t width = size_of(source.dtype());
  Dims steps;
  for (int axis = 0; axis < shape.size(); ++axis) steps.push_back(shape.slice(0, axis).product());

  const std::byte* const from = bytes_of(source).data();
  Dims position = Dims::filled(shape.size(), 0);
  std::int64_t offset = 0;
  for (auto rest = bytes_of(result); !rest.empty(); rest = rest.subspan(width)) {
    std::memcpy(rest.data(), from + static_cast<std::size_t>(offset) * width, width);
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      offset += steps[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= steps[axis] * std::exchange(position[axis], 0);
    }
  }
  return result;
}

Tensor read_npy(const std::filesystem::path& path) {
  InputFile file(path);
  const Header header = read_header(file);
  if (header.type.bytes() > file.bytes_left()) {
    fail("{} needs {} bytes, but the file holds {}", header.type, header.type.bytes(),
         file.bytes_left());
  }
  const Tensor tensor = Tensor::empty(header.type);
  file.read_into(tensor.raw_data(), tensor.bytes());
  if (header.is_big_endian) swap_byte_order(tensor);
  normalise_booleans(tensor);
  return header.is_fortran_order ? to_row_major(tensor) : tensor;
}

/// Version 1.0, padded so that the data is aligned to 64 bytes.
std::string header_for(const TensorType& type) {
  const Dims& shape = type.shape;
  std::string dictionary = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      size_of(type.dtype) == 1 ? '|' : '<', type_codes[static_cast<std::size_t>(type.dtype)],
      fmt::join(shape.begin(), shape.end(), ", "), shape.size() == 1 ? "," : "");
  constexpr std::size_t preamble = npy_mark.size() + 4;
  const std::size_t length = round_up<std::size_t>(preamble + dictionary.size() + 1, 64) - preamble;
  dictionary.resize(length - 1, ' ');
  const std::string version_and_length{1, 0, static_cast<char>(length & 0xFF),
                                       static_cast<char>(length >> 8)};
  return fmt::format("{}{}{}\n", npy_mark, version_and_length, dictionary);
}

Tensor in_numpy_type(const Tensor& host) {
  if (host.dtype() != DType::bfloat16) return host;
  const Tensor wide = Tensor::empty(host.shape(), DType::float32);
  std::copy_n(host.data<bfloat16>(), host.size(), wide.data<float>());
  return wide;
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_npy(path); });
}

void write_npy(const Tensor& tensor, OutputFile& file) {
  const Tensor host = in_numpy_type(tensor.to(Device::cpu()));
  const std::string header = header_for(host.type());
  file.write(std::as_bytes(std::span(header)));
  file.write(bytes_of(host));
}

void save_npy(const Tensor& tensor, const std::filesystem::path& path) {
  with_path(path, [&] {
    OutputFile file(path);
    write_npy(tensor, file);
    file.commit();
  });
}

}  // namespace tarn
