// Loads a model and runs it. Few changes of bytes get past protobuf's parser, so most mutations
// are made on the parsed message.

#include "tarn/io/onnx.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <string>
#include <vector>

#include "tests/fuzz/choices.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/target.h"

namespace tarn::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using onnx::TensorProto;

/// For attributes that are text.
constexpr auto words = std::to_array<const char*>({"SAME_UPPER",
                                                   "SAME_LOWER",
                                                   "VALID",
                                                   "constant",
                                                   "reflect",
                                                   "edge",
                                                   "wrap",
                                                   "nearest",
                                                   "linear",
                                                   "cubic",
                                                   "align_corners",
                                                   "asymmetric",
                                                   "pytorch_half_pixel",
                                                   "half_pixel_symmetric",
                                                   "tf_half_pixel_for_nn",
                                                   "tf_crop_and_resize",
                                                   "floor",
                                                   "ceil",
                                                   "not_larger",
                                                   "not_smaller"});

/// A field that is set, or one element of a repeated one.
struct Slot {
  Message* message;
  const FieldDescriptor* field;
  int index;
};

std::vector<Slot> slots_of(Message& root) {
  std::vector<Slot> slots;
  for (std::vector<Message*> pending{&root}; !pending.empty();) {
    Message* const message = pending.back();
    pending.pop_back();
    const auto& access = *message->GetReflection();
    std::vector<const FieldDescriptor*> fields;
    access.ListFields(*message, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool is_list = field->is_repeated();
      for (int i = 0; i < (is_list ? access.FieldSize(*message, field) : 1); ++i) {
        slots.push_back({message, field, i});
        if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
        pending.push_back(is_list ? access.MutableRepeatedMessage(message, field, i)
                                  : access.MutableMessage(message, field));
      }
    }
  }
  return slots;
}

/// Gives a small tensor as much data as its changed shape or type needs.
void fit_data(TensorProto& tensor) {
  double count = 1;
  for (const std::int64_t size : tensor.dims()) count *= static_cast<double>(size);
  if (!(count >= 0 && count <= 256)) return;
  const auto size = static_cast<int>(count);
  tensor.clear_raw_data();
  switch (tensor.data_type()) {
    case TensorProto::FLOAT: return tensor.mutable_float_data()->Resize(size, 1);
    case TensorProto::DOUBLE: return tensor.mutable_double_data()->Resize(size, 1);
    case TensorProto::INT64: return tensor.mutable_int64_data()->Resize(size, 1);
    case TensorProto::UINT32:
    case TensorProto::UINT64: return tensor.mutable_uint64_data()->Resize(size, 1);
    default: return tensor.mutable_int32_data()->Resize(size, 1);
  }
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, Choices& choose)
      : graph_(*model.mutable_graph()), slots_(slots_of(model)), choose_(choose) {}

  void mutate() {
    switch (choose_.below(13)) {
      case 0: return change_types();
      case 1: return add_node();
      case 2: return fix_input();
      case 3: return remove(choose_.of(slots_));
      case 4: return change(choose_.of(slots_), /*appends=*/true);
      case 5: return change(choose_.of(slots_));
      case 6: return change_equal_sizes(choose_.integer());
      case 7:
        // An empty tensor takes no memory, so no limit keeps its other sizes from the kernels.
        change_equal_sizes(0);
        return change_equal_sizes(choose_.large());
      default: return change(any_number());
    }
  }

 private:
  const Slot& any_number() {
    for (int tries = 0; tries < 20; ++tries) {
      const Slot& slot = choose_.of(slots_);
      const auto type = slot.field->cpp_type();
      if (type == FieldDescriptor::CPPTYPE_INT64 || type == FieldDescriptor::CPPTYPE_FLOAT) {
        return slot;
      }
    }
    return slots_[0];
  }

  std::string any_value() {
    std::vector<std::string> names{""};
    for (const auto& input : graph_.input()) names.push_back(input.name());
    for (const auto& tensor : graph_.initializer()) names.push_back(tensor.name());
    for (const auto& node : graph_.node()) {
      names.insert(names.end(), node.output().begin(), node.output().end());
    }
    return choose_.of(names);
  }

  std::string any_operator() {
    static const std::vector<std::string> names = OnnxTable::standard().names();
    return choose_.of(names);
  }

  std::string text_for(const FieldDescriptor& field) {
    if (field.name() == "op_type") return any_operator();
    return field.name() == "s" ? choose_.of(words) : any_value();
  }

  void change(const Slot& slot, bool appends = false) {
    const auto& [message, field, index] = slot;
    using Access = google::protobuf::Reflection;
    const Access& access = *message->GetReflection();
    const auto store = [&](auto set, auto set_element, auto add, auto value) {
      if (!field->is_repeated()) return (access.*set)(message, field, value);
      if (appends) return (access.*add)(message, field, value);
      (access.*set_element)(message, field, index, value);
    };
    const bool is_version = field->name() == "version";
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        store(&Access::SetInt64, &Access::SetRepeatedInt64, &Access::AddInt64,
              is_version ? choose_.below<std::int64_t>(28) : choose_.integer());
        break;
      case FieldDescriptor::CPPTYPE_INT32:
        store(&Access::SetInt32, &Access::SetRepeatedInt32, &Access::AddInt32, choose_.below(18));
        break;
      case FieldDescriptor::CPPTYPE_FLOAT:
        store(&Access::SetFloat, &Access::SetRepeatedFloat, &Access::AddFloat,
              static_cast<float>(choose_.number()));
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        if (!field->is_repeated()) return access.SetString(message, field, text_for(*field));
        if (appends) return access.AddString(message, field, text_for(*field));
        return access.SetRepeatedString(message, field, index, text_for(*field));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        if (!field->is_repeated()) return;
        return access.AddMessage(message, field)
            ->CopyFrom(access.GetRepeatedMessage(*message, field, index));
      default: return;
    }
    auto* const tensor = dynamic_cast<TensorProto*>(message);
    if (tensor != nullptr && !tensor->has_raw_data()) fit_data(*tensor);
  }

  static void remove(const Slot& slot) {
    const auto& [message, field, index] = slot;
    const auto& access = *message->GetReflection();
    if (!field->is_repeated()) return access.ClearField(message, field);
    access.SwapElements(message, field, index, access.FieldSize(*message, field) - 1);
    access.RemoveLast(message, field);
    if (auto* const tensor = dynamic_cast<TensorProto*>(message)) fit_data(*tensor);
  }

  /// Sizes that had to agree still do.
  void change_equal_sizes(std::int64_t to) {
    const std::int64_t from = 1 + choose_.below(5);
    for (const Slot& slot : slots_) {
      auto* const dim = dynamic_cast<onnx::TensorShapeProto::Dimension*>(slot.message);
      if (dim != nullptr && dim->dim_value() == from) dim->set_dim_value(to);
    }
    for (TensorProto& tensor : *graph_.mutable_initializer()) {
      std::ranges::replace(*tensor.mutable_dims(), from, to);
      fit_data(tensor);
    }
  }

  /// All values of the first input's type get another.
  void change_types() {
    if (graph_.input_size() == 0) return;
    const int from = graph_.input(0).type().tensor_type().elem_type();
    const int to = 1 + choose_.below(16);
    for (auto& input : *graph_.mutable_input()) {
      auto& type = *input.mutable_type()->mutable_tensor_type();
      if (type.elem_type() == from) type.set_elem_type(to);
    }
    for (TensorProto& tensor : *graph_.mutable_initializer()) {
      if (tensor.data_type() != from) continue;
      tensor.set_data_type(to);
      fit_data(tensor);
    }
  }

  void add_node() {
    if (graph_.output_size() == 0) return;
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(any_operator());
    node.add_input(graph_.output(0).name());
    if (choose_.one_in(2)) node.add_input(any_value());
    node.add_output("v" + std::to_string(graph_.node_size()));
    graph_.mutable_output(0)->set_name(node.output(0));
  }

  /// Makes an input an initializer, which is then folded or packed.
  void fix_input() {
    if (graph_.input_size() == 0) return;
    const onnx::ValueInfoProto& input = choose_.of(graph_.input());
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      tensor.add_dims(dim.dim_value());
    }
    fit_data(tensor);
  }

  onnx::GraphProto& graph_;
  std::vector<Slot> slots_;
  Choices& choose_;
};

/// Feeds the first output of `first` to the first input of `second`, whose names get a prefix.
void chain(onnx::GraphProto& first, onnx::GraphProto second, const std::string& prefix) {
  if (first.output_size() == 0 || second.input_size() == 0) return;
  const std::string joint = second.input(0).name();
  second.mutable_input()->DeleteSubrange(0, 1);
  const auto rename = [&](std::string* name) {
    if (!name->empty()) *name = *name == joint ? first.output(0).name() : prefix + *name;
  };
  for (auto& input : *second.mutable_input()) rename(input.mutable_name());
  for (auto& output : *second.mutable_output()) rename(output.mutable_name());
  for (auto& tensor : *second.mutable_initializer()) rename(tensor.mutable_name());
  for (auto& node : *second.mutable_node()) {
    for (std::string& name : *node.mutable_input()) rename(&name);
    for (std::string& name : *node.mutable_output()) rename(&name);
  }
  first.clear_output();
  first.MergeFrom(second);
}

bool parse(onnx::ModelProto& model, const std::uint8_t* data, std::size_t size) {
  return model.ParseFromArray(data, static_cast<int>(size));
}

/// 0 if it does not fit.
std::size_t write(const onnx::ModelProto& model, std::uint8_t* data, std::size_t most) {
  return model.SerializeToArray(data, static_cast<int>(most)) ? model.ByteSizeLong() : 0;
}

}  // namespace

const bool keeps_refused_inputs = false;

void try_input(std::span<const std::byte> bytes) { exercise(load_onnx(bytes)); }

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  Choices choose(seed);
  onnx::ModelProto model;
  if (choose.one_in(8) || !parse(model, data, size)) return LLVMFuzzerMutate(data, size, most);
  do {
    Mutator(model, choose).mutate();
  } while (choose.one_in(3));
  return write(model, data, most);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* a, std::size_t a_size,
                                                 const std::uint8_t* b, std::size_t b_size,
                                                 std::uint8_t* out, std::size_t most,
                                                 unsigned seed) {
  Choices choose(seed);
  onnx::ModelProto first;
  onnx::ModelProto second;
  // libFuzzer asks for this as often as for a mutation.
  if (!choose.one_in(6) || !parse(first, a, a_size) || !parse(second, b, b_size)) return 0;
  chain(*first.mutable_graph(), second.graph(), std::to_string(choose.below(100)));
  return write(first, out, most);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tarn::fuzz
