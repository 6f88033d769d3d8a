#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <unordered_map>

#include "io/onnx/bytes.h"
#include "tarn/core/tensor.h"

namespace tarn {

/// A protobuf file whose tensors' data stays where it is until it is asked for, so that weights
/// are never in memory twice.
class MessageFile {
 public:
  /// A tensor's `raw_data`, or its `float_data`, which has the same bytes.
  struct Payload {
    int field;
    Bytes bytes;
  };
  using Payloads = std::unordered_map<const onnx::TensorProto*, Payload>;

  MessageFile(Bytes bytes, std::filesystem::path external_data_folder)
      : bytes_(std::move(bytes)), external_(std::move(external_data_folder)) {}

  /// These throw for another kind of file, and name it if they can. The message must not move.
  void parse(onnx::ModelProto& model);
  void parse(onnx::TensorProto& tensor);

  // These are for a tensor of a message that `parse` has filled, and that has no obstacle.
  /// Throws unless its data is there.
  void check(const onnx::TensorProto& proto) { reader_of(proto); }
  Tensor read(const onnx::TensorProto& proto);

 private:
  std::function<Tensor()> reader_of(const onnx::TensorProto& proto);
  template <class Message>
  void parse_as(Message& message, const char* wanted, bool (Message::*is_whole)() const,
                const char* essential);

  Bytes bytes_;
  ExternalFiles external_;
  Payloads payloads_;
  std::size_t bytes_read_ = 0;
};

/// What Tarn lacks in order to read this tensor, or nothing.
std::string obstacle_to(const onnx::TensorProto& proto);
TensorType type_of(const onnx::TensorProto& proto);

/// The values of a field of strings or messages, even one that is newer than the ONNX library.
std::vector<std::string> field_values(const google::protobuf::MessageLite& message, int field);

}  // namespace tarn
