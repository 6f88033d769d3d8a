// Makes one node of any operator from text, and runs it. A line is an attribute or an operand:
//
//   Pad
//   mode=reflect
//   input:float32:(1, 2, 4):NCW
//   constant:int64:(2)::1:-1
//
// An operand is an input, an input of `open` sizes, a `variable` or a `constant`, and has a type,
// a shape, a layout and values, which repeat.

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.h"
#include "tarn/ops/registry.h"
#include "tests/fuzz/choices.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/target.h"

namespace tarn::fuzz {
namespace {

using Words = std::vector<std::string>;
constexpr auto nowhere = std::string::npos;

constexpr auto operand_kinds =
    std::to_array<const char*>({"input", "open", "variable", "constant"});
constexpr auto layouts = std::to_array<const char*>(
    {"", "NC", "NCW", "NWC", "NCHW", "NHWC", "CHWN", "NDHWC", "NCW4c", "NCHW16c", "NCHW2n3c"});

Words split(std::string_view text, char separator) {
  Words words(1);
  for (const char c : text) {
    if (c == separator) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string join(const Words& words, const char* separator) {
  return fmt::format("{}", fmt::join(words, separator));
}

Tensor values_of(const TensorType& type, std::span<const std::string> words) {
  if (type.size() > 4096) fail("a constant of {} would take long to fold", type);
  if (words.empty()) return Tensor::zeros(type);
  const auto repeated = [&]<class T>(std::vector<T> values) {
    for (std::size_t i = 0; std::cmp_less(i, type.size()); ++i) {
      values.push_back(TextCodec<T>::parse(words[i % words.size()]));
    }
    return values;
  };
  if (type.dtype != DType::int64) return tensor_of(type, repeated(std::vector<double>()));
  return Tensor::from(type.shape, repeated(std::vector<std::int64_t>())).viewed_as(type);
}

Symbol operand_of(const Words& words, const std::string& name) {
  if (words.size() < 4) fail("an operand has four parts or more");
  const TensorType type{TextCodec<Dims>::parse(words[2]), TextCodec<DType>::parse(words[1]),
                        words[3]};
  if (words[0] == "input") return input(name, {type.shape, type.layout}, type.dtype);
  if (words[0] == "open") {
    const std::vector<Dim> dims(static_cast<std::size_t>(type.shape.size()));
    return input(name, Shape(dims, type.layout), type.dtype);
  }
  const Tensor values = values_of(type, std::span(words).subspan(4));
  return words[0] == "variable" ? parameter(name, values) : values;
}

class Mutator {
 public:
  Mutator(std::string text, Choices& choose) : text_(std::move(text)), choose_(choose) {}

  std::string mutated() && {
    switch (choose_.below(11)) {
      case 0: change_types(); break;
      case 1: change_line(); break;
      case 2: change_operand(); break;
      case 3: make_empty_and_huge(); break;
      case 4:
      case 5:
        for (int count = 1 + choose_.below(3); count > 0; --count) add_attribute();
        break;
      default: change_number();
    }
    return std::move(text_);
  }

 private:
  std::string any_type() { return to_string(choose_.of(all_dtypes)); }

  std::string value_of_kind(const std::string& kind) {
    if (kind == "bool") return "true";
    if (kind == "layout") return choose_.of(layouts);
    if (kind == "integers") {
      Dims values = Dims::filled(choose_.of(std::array{1, 2, 2, 2, 3}), 1);
      values[choose_.below(values.size())] = choose_.integer();
      return to_string(values);
    }
    if (kind.starts_with("integer")) return std::to_string(choose_.integer());
    if (kind.starts_with("number")) return fmt::format("{}", choose_.number());
    return choose_.of(split(split(kind, ' ')[0], '|'));
  }

  void add_attribute() {
    const Op* const op = default_registry().find(split(text_, '\n')[0]);
    if (op == nullptr || op->fields().empty()) return change_number();
    const AttributeField& field = choose_.of(op->fields());
    text_ += "\n" + field.name + "=" + value_of_kind(field.kind);
  }

  /// Only where it is a whole word.
  void replace_all(const std::string& from, const std::string& to) {
    const auto is_part = [&](std::size_t i) { return i < text_.size() && std::isalnum(text_[i]); };
    for (auto at = text_.find(from); at != nowhere; at = text_.find(from, at + 1)) {
      if (is_part(at - 1) || is_part(at + from.size())) continue;
      text_.replace(at, from.size(), to);
      at += to.size();
    }
  }

  void change_types() { replace_all(choose_.one_in(2) ? "float32" : any_type(), any_type()); }

  /// Such a tensor takes no memory, so no limit keeps it from the kernels.
  void make_empty_and_huge() {
    replace_all(std::to_string(1 + choose_.below(5)), "0");
    replace_all(std::to_string(1 + choose_.below(5)), std::to_string(choose_.large()));
  }

  /// Changes it everywhere, so that sizes still agree, or once. It may also double or go.
  void change_number() {
    std::vector<std::size_t> starts;
    for (std::size_t i = 1; i < text_.size(); ++i) {
      const bool is_numeric = text_[i] == '-' || (text_[i] >= '0' && text_[i] <= '9');
      if (is_numeric && std::string_view("(=: ").find(text_[i - 1]) != nowhere) starts.push_back(i);
    }
    if (starts.empty()) return;
    const std::size_t start = choose_.of(starts);
    const std::string old = text_.substr(start, text_.find_first_of(",):\n", start) - start);
    const bool is_listed = text_[start - 1] == '(' || text_[start - 1] == ' ';
    const std::string made = is_listed || !choose_.one_in(3) ? std::to_string(choose_.integer())
                                                             : fmt::format("{}", choose_.number());
    switch (choose_.below(is_listed ? 8 : 6)) {
      case 0:
      case 1: return replace_all(old, made);
      case 6: text_.insert(start, made + ", "); return;
      case 7: text_.erase(start, old.size() + (text_[start + old.size()] == ',' ? 2 : 0)); return;
      default: text_.replace(start, old.size(), made);
    }
  }

  void change_line() {
    Words lines = split(text_, '\n');
    const std::size_t index = choose_.below(lines.size());
    if (index == 0) {
      lines[0] = choose_.of(default_registry().all())->name();
    } else if (choose_.one_in(2)) {
      lines.push_back(lines[index]);
    } else {
      lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(index));
    }
    text_ = join(lines, "\n");
  }

  void change_operand() {
    Words lines = split(text_, '\n');
    std::string& line = lines[choose_.below(lines.size())];
    Words words = split(line, ':');
    if (words.size() < 4) return change_number();
    switch (choose_.below(3)) {
      case 0: words[0] = choose_.of(operand_kinds); break;
      case 1: words[1] = any_type(); break;
      default: words[3] = choose_.of(layouts);
    }
    line = join(words, ":");
    text_ = join(lines, "\n");
  }

  std::string text_;
  Choices& choose_;
};

}  // namespace

const bool keeps_refused_inputs = false;

void try_input(std::span<const std::byte> bytes) {
  const Words lines = split({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, '\n');
  TextAttributes attributes;
  std::vector<Symbol> operands;
  std::vector<Symbol> inputs;
  for (const std::string& line : std::span(lines).subspan(1)) {
    if (const std::size_t sign = line.find('='); sign != nowhere) {
      attributes[line.substr(0, sign)] = line.substr(sign + 1);
    } else if (!line.empty()) {
      operands.push_back(operand_of(split(line, ':'), std::to_string(operands.size())));
      if (operands.back().node().kind == Node::Kind::input) inputs.push_back(operands.back());
    }
  }
  const Symbol result = make_op(lines[0], attributes, operands);
  const Op& op = *result.node().op;
  op.parse(op.print(result.node().attributes));
  if (op.find<FMutateInputs>() == nullptr) return exercise({inputs, outputs_of(result)});
  exercise({inputs, {operands.back()}, {result}});
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  Choices choose(seed);
  if (choose.one_in(10)) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  do {
    text = Mutator(std::move(text), choose).mutated();
  } while (choose.one_in(3));
  text.resize(std::min(text.size(), most));
  std::ranges::copy(text, data);
  return text.size();
}

}  // namespace tarn::fuzz
