#include "tarn/graph/op.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/fail.h"

namespace tarn {

Op::Op(std::string name, std::string summary)
    : name_(std::move(name)), summary_(std::move(summary)) {
  static std::atomic<std::uint64_t> last_id{0};
  id_ = ++last_id;
}

Op& Op::inputs(int fewest, int most) {
  fewest_inputs_ = fewest;
  most_inputs_ = most;
  return *this;
}

Op& Op::dtypes(std::span<const DType> accepted) {
  dtypes_.assign(accepted.begin(), accepted.end());
  return *this;
}

bool Op::known_equal(const Attributes& a, const Attributes& b) const {
  if (a.type() != defaults_.type() || b.type() != defaults_.type()) return false;
  return !defaults_.has_value() || (equal_ != nullptr && equal_(a, b));
}

Attributes Op::parse(const TextAttributes& text) const {
  Attributes attributes = defaults_;
  for (const auto& given : text) {
    const auto field = std::ranges::find(fields_, given.first, &AttributeField::name);
    if (field == fields_.end()) {
      std::vector<std::string_view> names;
      for (const AttributeField& known : fields_) names.push_back(known.name);
      fail("there is no attribute \"{}\" among [{}]", given.first, fmt::join(names, ", "));
    }
    with_context([&] { return fmt::format("attribute {} = \"{}\"", given.first, given.second); },
                 [&] { field->parse(attributes, given.second); });
  }
  return attributes;
}

TextAttributes Op::print(const Attributes& attributes) const {
  TextAttributes text;
  for (const AttributeField& field : fields_) {
    std::string value = field.print(attributes);
    if (value != field.print(defaults_)) text.emplace(field.name, std::move(value));
  }
  return text;
}

int Op::number_of(std::type_index table) {
  static std::mutex mutex;
  static std::map<std::type_index, int> numbers;
  const std::lock_guard lock(mutex);
  return numbers.emplace(table, static_cast<int>(numbers.size())).first->second;
}

Op& Op::set_entry(int table, std::shared_ptr<const void> value) {
  const std::lock_guard lock(writing_);
  if (find_entry(table) != nullptr) fail("operator {} already has an entry in that table", name_);
  entries_.push_back(std::make_unique<Entry>(Entry{table, std::move(value), newest_entry_}));
  newest_entry_ = entries_.back().get();
  return *this;
}

const void* Op::find_entry(int table) const {
  const Entry* entry = newest_entry_;
  while (entry != nullptr && entry->table != table) entry = entry->next;
  return entry != nullptr ? entry->value.get() : nullptr;
}

Op& Registry::add(const std::string& name, std::string summary) {
  const std::unique_lock lock(mutex_);
  const auto [place, is_new] = ops_.emplace(name, std::make_unique<Op>(name, std::move(summary)));
  if (!is_new) fail("an operator named \"{}\" is already registered", name);
  return *place->second;
}

Op* Registry::find(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : found->second.get();
}

Op& Registry::at(std::string_view name) const {
  Op* const op = find(name);
  if (op == nullptr) fail("there is no operator named \"{}\"", name);
  return *op;
}

const Op& Registry::at(Role role) const {
  for (const Op* op : all()) {
    const Role* const filled = op->find<FRole>();
    if (filled != nullptr && *filled == role) return *op;
  }
  fail("no registered operator fills role {}", static_cast<int>(role));
}

std::vector<const Op*> Registry::all() const {
  const std::shared_lock lock(mutex_);
  std::vector<const Op*> ops;
  for (const auto& entry : ops_) ops.push_back(entry.second.get());
  return ops;
}

}  // namespace tarn
