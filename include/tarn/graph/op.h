#pragma once

#include <any>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>
#include <vector>

#include "tarn/core/dtype.h"
#include "tarn/graph/attributes.h"

namespace tarn {

/// An operator: a name, a signature, and entries in open attribute tables.
///
/// A table is any type with a member type `Value`, such as FInferShape, so a new pass brings its
/// own table without touching this class. An entry is set once, and may be set while other threads
/// read: that is how a GPU library adds its kernels.
class Op {
 public:
  static constexpr int any_number = std::numeric_limits<int>::max();

  Op(std::string name, std::string summary);

  /// How many inputs it takes. The default is one.
  Op& inputs(int count) { return inputs(count, count); }
  Op& inputs(int fewest, int most);
  /// The element types that its first input may have. The default is all.
  Op& dtypes(std::span<const DType> accepted);
  /// Its options struct, and the members that have a name in text.
  template <class Options>
  Op& options(std::vector<AttributeField> fields) {
    defaults_ = Options{};
    fields_ = std::move(fields);
    if constexpr (std::equality_comparable<Options>) {
      equal_ = [](const Attributes& a, const Attributes& b) {
        return std::any_cast<const Options&>(a) == std::any_cast<const Options&>(b);
      };
    }
    return *this;
  }
  template <class Table>
  Op& set(typename Table::Value value) {
    return set_entry(number_of<Table>(), std::make_shared<typename Table::Value>(std::move(value)));
  }

  /// No other operator of this process has had it.
  std::uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  int fewest_inputs() const { return fewest_inputs_; }
  int most_inputs() const { return most_inputs_; }
  const std::vector<DType>& dtypes() const { return dtypes_; }
  const std::vector<AttributeField>& fields() const { return fields_; }
  const Attributes& defaults() const { return defaults_; }

  /// This operator's entry in a table, or null.
  template <class Table>
  const typename Table::Value* find() const {
    return static_cast<const typename Table::Value*>(find_entry(number_of<Table>()));
  }

  /// False also if the options struct has no `==`.
  bool known_equal(const Attributes& a, const Attributes& b) const;
  Attributes parse(const TextAttributes& text) const;
  /// The attributes that differ from their defaults.
  TextAttributes print(const Attributes& attributes) const;

 private:
  /// In a list that only grows at its head, so that readers take no lock.
  struct Entry {
    int table;
    std::shared_ptr<const void> value;
    const Entry* next;
  };

  /// The same in every library of the process. Types are slow to compare, because that is by name.
  template <class Table>
  static int number_of() {
    static const int number = number_of(typeid(Table));
    return number;
  }
  static int number_of(std::type_index table);
  Op& set_entry(int table, std::shared_ptr<const void> value);
  const void* find_entry(int table) const;

  std::uint64_t id_;
  std::string name_;
  std::string summary_;
  int fewest_inputs_ = 1;
  int most_inputs_ = 1;
  std::vector<DType> dtypes_{all_dtypes.begin(), all_dtypes.end()};
  std::vector<AttributeField> fields_;
  Attributes defaults_;
  bool (*equal_)(const Attributes&, const Attributes&) = nullptr;
  std::mutex writing_;
  std::vector<std::unique_ptr<const Entry>> entries_;
  std::atomic<const Entry*> newest_entry_ = nullptr;
};

/// The jobs for which passes create operators.
enum class Role : std::uint8_t {
  add,
  zeros_like,
  ones_like,
  cast,       ///< with the attribute "to"
  reshape,    ///< with the attributes "shape" and "allow_zero"
  transpose,  ///< with the attribute "axes"
};

/// An operator's entry in this table says which Role it fills.
struct FRole {
  using Value = Role;
};

/// Operators by name.
class Registry {
 public:
  /// Throws if the name is taken.
  Op& add(const std::string& name, std::string summary);
  /// Null if there is none.
  Op* find(std::string_view name) const;
  /// Throws if there is none.
  Op& at(std::string_view name) const;
  const Op& at(Role role) const;
  /// Sorted by name.
  std::vector<const Op*> all() const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, std::unique_ptr<Op>, std::less<>> ops_;
};

}  // namespace tarn
