#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tarn/core/dims.h"
#include "tarn/core/layout.h"

namespace tarn {

/// One dimension of a Symbol: a number, a name such as "batch", or unknown.
class Dim {
 public:
  Dim() = default;
  template <std::integral Integer>
  Dim(Integer size) : size_(checked(static_cast<std::int64_t>(size))) {}
  Dim(std::string name) : name_(std::move(name)) {}
  Dim(const char* name) : name_(name) {}

  bool is_known() const { return size_ >= 0; }
  /// The number, or -1 if there is none yet.
  std::int64_t size() const { return size_; }
  const std::string& name() const { return name_; }

  bool operator==(const Dim&) const = default;

 private:
  static std::int64_t checked(std::int64_t size);

  std::int64_t size_ = -1;
  std::string name_;
};

/// What is known of a value's dimensions before the graph is bound, and their layout.
class Shape {
 public:
  /// A scalar.
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : Shape(std::vector<Dim>(dims)) {}
  explicit Shape(std::vector<Dim> dims, const Layout& layout = {});
  Shape(const Dims& sizes, const Layout& layout = {});
  static Shape of_unknown_rank();

  bool has_rank() const { return has_rank_; }
  /// The number of dimensions, or 0 if that is unknown.
  int rank() const { return static_cast<int>(dims_.size()); }
  Dim& operator[](int axis) { return dims_.data()[axis]; }
  const Dim& operator[](int axis) const { return dims_.data()[axis]; }
  const std::vector<Dim>& dims() const { return dims_; }
  const Layout& layout() const { return layout_; }
  Shape with_layout(const Layout& layout) const;

  /// Whether the rank and every dimension are numbers.
  bool is_known() const;
  /// The numbers. Throws unless `is_known()`.
  Dims sizes() const;
  /// Whether both could turn out to be the same sizes.
  bool may_equal(const Shape& other) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<Dim> dims_;
  Layout layout_;
  bool has_rank_ = true;
};

/// Counts a negative axis from the end. Throws if it is out of range.
int resolve_axis(std::int64_t axis, const Shape& shape);

std::string to_string(const Dim& dim);
/// For example "(batch, 3, ?, ?)".
std::string to_string(const Shape& shape);

}  // namespace tarn
