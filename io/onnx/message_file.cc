#include "io/onnx/message_file.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "core/memory_check.h"
#include "io/elements.h"
#include "io/file_kinds.h"
#include "io/files.h"
#include "io/onnx/document.h"
#include "io/onnx/element_types.h"
#include "tarn/io/onnx.h"

namespace tarn {
namespace {

namespace protobuf = google::protobuf;
using WireFormat = protobuf::internal::WireFormatLite;
using onnx::TensorProto;

constexpr std::size_t most_message_bytes = std::numeric_limits<int>::max() - 1;

/// Tensors may share their data, and an initializer may be loaded for several readers, but a small
/// file must not fill the memory that way. Its tensors may take this much, and this many times its
/// own size.
constexpr std::size_t spare_tensor_bytes = std::size_t{64} << 20;
constexpr std::size_t most_reuse = 16;

class ByteStream final : public protobuf::io::CopyingInputStream {
 public:
  explicit ByteStream(const Bytes& bytes) : bytes_(bytes) {}

  int Read(void* buffer, int most) override {
    const std::size_t offset = offset_;
    const int count = Skip(most);
    bytes_.read(offset, {static_cast<std::byte*>(buffer), offset_ - offset});
    return count;
  }

  int Skip(int most) override {
    const std::size_t count = std::min(static_cast<std::size_t>(most), bytes_.size - offset_);
    offset_ += count;
    return static_cast<int>(count);
  }

 private:
  const Bytes& bytes_;
  std::size_t offset_ = 0;
};

/// Calls `visit(field)` for each field of strings or messages up to the stream's limit,
/// with the stream at its contents. It stops at damage, which is for the parser to report.
template <class Visit>
void for_each_delimited(protobuf::io::CodedInputStream& in, const Visit& visit) {
  while (const std::uint32_t tag = in.ReadTag()) {
    if (WireFormat::GetTagWireType(tag) != WireFormat::WIRETYPE_LENGTH_DELIMITED) {
      if (WireFormat::SkipField(&in, tag)) continue;
      return;
    }
    int length = 0;
    if (!in.ReadVarintSizeAsInt(&length) || length > in.BytesUntilLimit()) return;
    const auto outer = in.PushLimit(length);
    visit(WireFormat::GetTagFieldNumber(tag));
    std::ignore = in.Skip(in.BytesUntilLimit());
    in.PopLimit(outer);
  }
}

/// A node may take two bytes in the file and hundreds once it is parsed, so they are counted first.
void check_node_count(const Bytes& model) {
  using onnx::GraphProto;
  ByteStream stream(model);
  protobuf::io::CopyingInputStreamAdaptor buffer(&stream);
  protobuf::io::CodedInputStream in(&buffer);
  std::ignore = in.PushLimit(static_cast<int>(model.size));
  std::size_t count = 0;
  const auto count_fields = [&](std::initializer_list<int> counted) {
    for_each_delimited(in, [&](int field) {
      if (std::ranges::find(counted, field) == counted.end() || ++count <= max_nodes) return;
      fail("it has more than {} nodes, inputs and initializers, which is the limit", max_nodes);
    });
  };
  for_each_delimited(in, [&](int field) {
    if (field == onnx::ModelProto::kGraphFieldNumber) {
      count_fields({GraphProto::kNodeFieldNumber, GraphProto::kInputFieldNumber,
                    GraphProto::kInitializerFieldNumber});
    } else if (field == onnx::ModelProto::kFunctionsFieldNumber) {
      count_fields({onnx::FunctionProto::kNodeFieldNumber});
    }
  });
  require_memory(static_cast<double>(count * onnx_node_bytes),
                 fmt::format("a graph of {} nodes", count));
}

/// Follows the fields that lead to tensors, and notes where their data lies. All other fields go to
/// protobuf's own parser.
class Sifter {
 public:
  Sifter(const Bytes& bytes, MessageFile::Payloads& payloads)
      : bytes_(bytes), payloads_(payloads), stream_(bytes), buffer_(&stream_), in_(&buffer_) {}

  template <class Message>
  bool parse(Message& message) {
    std::ignore = in_.PushLimit(static_cast<int>(bytes_.size));
    read_fields(message);
    return is_sound_;
  }

 private:
  template <class Message>
  void read_fields(Message& message) {
    std::string others;
    {
      protobuf::io::StringOutputStream text(&others);
      protobuf::io::CodedOutputStream out(&text);
      while (is_sound_ && in_.BytesUntilLimit() > 0) {
        const std::uint32_t tag = in_.ReadTag();
        const bool has_length =
            WireFormat::GetTagWireType(tag) == WireFormat::WIRETYPE_LENGTH_DELIMITED;
        if (has_length && take(WireFormat::GetTagFieldNumber(tag), message)) continue;
        is_sound_ = WireFormat::SkipField(&in_, tag, &out);
      }
    }
    is_sound_ = is_sound_ && message.MergeFromString(others);
  }

  int read_length() {
    int length = 0;
    is_sound_ = in_.ReadVarintSizeAsInt(&length) && length <= in_.BytesUntilLimit();
    return is_sound_ ? length : 0;
  }

  template <class Message>
  bool descend(Message* child) {
    const auto outer = in_.PushLimit(read_length());
    read_fields(*child);
    in_.PopLimit(outer);
    return true;
  }

  // Each says whether it has read the field.
  bool take(int field, onnx::ModelProto& model) {
    return field == onnx::ModelProto::kGraphFieldNumber && descend(model.mutable_graph());
  }
  bool take(int field, onnx::GraphProto& graph) {
    if (field == onnx::GraphProto::kNodeFieldNumber) return descend(graph.add_node());
    return field == onnx::GraphProto::kInitializerFieldNumber && descend(graph.add_initializer());
  }
  bool take(int field, onnx::NodeProto& node) {
    return field == onnx::NodeProto::kAttributeFieldNumber && descend(node.add_attribute());
  }
  bool take(int field, onnx::AttributeProto& attribute) {
    return field == onnx::AttributeProto::kTFieldNumber && descend(attribute.mutable_t());
  }
  bool take(int field, TensorProto& tensor) {
    if (field != TensorProto::kRawDataFieldNumber && field != TensorProto::kFloatDataFieldNumber) {
      return false;
    }
    const int length = read_length();
    if (length == 0) return true;
    const Bytes data = bytes_.part(static_cast<std::size_t>(in_.CurrentPosition()),
                                   static_cast<std::size_t>(length));
    // As in ONNX's own readers, raw data wins.
    if (field == TensorProto::kRawDataFieldNumber) payloads_.erase(&tensor);
    payloads_.emplace(&tensor, MessageFile::Payload{field, data});
    is_sound_ = in_.Skip(length);
    return true;
  }

  const Bytes& bytes_;
  MessageFile::Payloads& payloads_;
  ByteStream stream_;
  protobuf::io::CopyingInputStreamAdaptor buffer_;
  protobuf::io::CodedInputStream in_;
  bool is_sound_ = true;
};

/// What follows the tag and the length of the field with which `text` starts, if it has that tag.
std::string_view inside(std::string_view text, char tag) {
  if (!text.starts_with(tag)) return {};
  const auto* const last_of_length =
      std::find_if(text.begin() + 1, text.end(), [](unsigned char byte) { return byte < 0x80; });
  return last_of_length == text.end() ? "" : std::string_view(last_of_length + 1, text.end());
}

/// A GraphDef starts with a named node, and a SavedModel with version 1 and a described graph.
bool looks_like_tensorflow(std::string_view start) {
  constexpr char field_1 = '\x0A';
  constexpr char field_2 = '\x12';
  const bool is_versioned = start.starts_with("\x08\x01");
  return (is_versioned ? inside(start.substr(2), field_2) : inside(start, field_1))
      .starts_with(field_1);
}

void require_count(const TensorType& type, std::size_t needed, std::size_t held, const char* unit) {
  if (held != needed) fail("{} needs {} {}, but the file holds {}", type, needed, unit, held);
}

/// Making one checks that the data is there, and calling it takes the memory.
using TensorReader = std::function<Tensor()>;

TensorReader from_bytes(const TensorType& type, const Bytes& data) {
  require_count(type, type.bytes(), data.size, "bytes");
  return [=] {
    const Tensor tensor = Tensor::empty(type);
    data.read(0, bytes_of(tensor));
    return tensor;
  };
}

/// A typed field may be wider than the elements, which are then the low bytes of its values.
template <class Stored>
TensorReader from_field(const TensorType& type, const protobuf::RepeatedField<Stored>& values) {
  require_count(type, static_cast<std::size_t>(type.size()),
                static_cast<std::size_t>(values.size()), "values");
  return [type, &values] {
    const Tensor tensor = Tensor::empty(type);
    const std::size_t width = size_of(type.dtype);
    auto* element = static_cast<std::byte*>(tensor.raw_data());
    for (const Stored& value : values) {
      element = std::copy_n(reinterpret_cast<const std::byte*>(&value), width, element);
    }
    return tensor;
  };
}

TensorReader from_message(const TensorType& type, const TensorProto& proto) {
  if (!proto.raw_data().empty()) {
    return from_bytes(type, Bytes::of(std::as_bytes(std::span(proto.raw_data()))));
  }
  switch (type.dtype) {
    case DType::float32: return from_field(type, proto.float_data());
    case DType::float64: return from_field(type, proto.double_data());
    case DType::int64: return from_field(type, proto.int64_data());
    case DType::uint32:
    case DType::uint64: return from_field(type, proto.uint64_data());
    default: return from_field(type, proto.int32_data());
  }
}

}  // namespace

template <class Message>
void MessageFile::parse_as(Message& message, const char* wanted, bool (Message::*is_whole)() const,
                           const char* essential) {
  const bool fits = bytes_.size <= most_message_bytes;
  const bool parses = fits && Sifter(bytes_, payloads_).parse(message);
  if (parses && (message.*is_whole)()) return;
  refuse_known_kind(bytes_.start(), wanted);
  if (looks_like_tensorflow(bytes_.start())) {
    fail("it is a TensorFlow graph, not {}; convert it with tf2onnx", wanted);
  }
  if (!fits) fail("it has {} bytes, but a protobuf message holds at most 2 GiB", bytes_.size);
  if (parses) fail("it is not {}: it has no {}", wanted, essential);
  fail("it is not {}, or it is damaged: its {} bytes do not parse", wanted, bytes_.size);
}

void MessageFile::parse(onnx::ModelProto& model) {
  if (bytes_.size <= most_message_bytes) check_node_count(bytes_);
  parse_as(model, "an ONNX model", &onnx::ModelProto::has_graph, "graph");
}

void MessageFile::parse(TensorProto& tensor) {
  parse_as(tensor, "an ONNX tensor", &TensorProto::has_data_type, "element type");
}

Tensor MessageFile::read(const TensorProto& proto) {
  const TensorReader reader = reader_of(proto);
  const std::size_t held = bytes_.size + external_.bytes_seen();
  bytes_read_ += type_of(proto).bytes();
  if (bytes_read_ > spare_tensor_bytes + most_reuse * held) {
    fail("the model's tensors would make {} bytes of the {} in its files", bytes_read_, held);
  }
  const Tensor tensor = reader();
  normalise_booleans(tensor);
  return tensor;
}

TensorReader MessageFile::reader_of(const TensorProto& proto) {
  const TensorType type = type_of(proto);
  if (proto.data_location() == TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return from_bytes(type, external_.find(entries, type.bytes()));
  }
  const auto found = payloads_.find(&proto);
  if (found == payloads_.end()) return from_message(type, proto);
  const auto& [field, data] = found->second;
  if (field == TensorProto::kFloatDataFieldNumber) {
    if (type.dtype != DType::float32) return from_message(type, proto);
    require_count(type, static_cast<std::size_t>(type.size()), data.size / sizeof(float), "values");
  }
  return from_bytes(type, data);
}

std::string obstacle_to(const TensorProto& proto) {
  if (!dtype_from_onnx(proto.data_type())) {
    return "element type " + onnx_type_name(proto.data_type());
  }
  return proto.has_segment() ? "segmented tensors" : "";
}

TensorType type_of(const TensorProto& proto) {
  const std::span sizes(proto.dims().data(), static_cast<std::size_t>(proto.dims_size()));
  return {Dims(sizes), *dtype_from_onnx(proto.data_type())};
}

std::vector<std::string> field_values(const protobuf::MessageLite& message, int field) {
  const std::string bytes = message.SerializeAsString();
  protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  protobuf::io::CodedInputStream in(&stream);
  std::ignore = in.PushLimit(static_cast<int>(bytes.size()));
  std::vector<std::string> values;
  for_each_delimited(in, [&](int found) {
    if (found == field) std::ignore = in.ReadString(&values.emplace_back(), in.BytesUntilLimit());
  });
  return values;
}

Tensor load_onnx_tensor(const std::filesystem::path& path) {
  return with_path(path, [&] {
    MessageFile file(Bytes::of(path), folder_of(path));
    TensorProto proto;
    file.parse(proto);
    const std::string obstacle = obstacle_to(proto);
    if (!obstacle.empty()) fail("Tarn does not support {}", obstacle);
    return file.read(proto);
  });
}

}  // namespace tarn
