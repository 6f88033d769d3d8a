#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tarn/core/limits.h"

namespace tarn {

/// Up to `max_rank` integers, held inline: a concrete shape, a kernel size or a list of axes.
class Dims {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values);
  static Dims filled(int count, std::int64_t value);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int index) { return begin()[index]; }
  std::int64_t operator[](int index) const { return begin()[index]; }
  std::int64_t& back() { return (*this)[size_ - 1]; }
  std::int64_t back() const { return (*this)[size_ - 1]; }
  iterator begin() { return values_.data(); }
  iterator end() { return begin() + size_; }
  const_iterator begin() const { return values_.data(); }
  const_iterator end() const { return begin() + size_; }

  void push_back(std::int64_t value);
  /// The values from `first` up to, but not including, `last`.
  Dims slice(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  /// The product of the values. Throws if one is negative, or past `max_elements`.
  std::int64_t product() const;

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

/// For example "(2, 3)".
std::string to_string(const Dims& dims);

}  // namespace tarn
