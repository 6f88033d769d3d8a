#include "tarn/core/shape.h"

#include <algorithm>

#include "core/fail.h"

namespace tarn {

std::int64_t Dim::checked(std::int64_t size) {
  if (size < 0) fail("a dimension cannot be negative, but is {}; Dim() is an unknown one", size);
  return size;
}

Shape::Shape(std::vector<Dim> dims, const Layout& layout)
    : dims_(std::move(dims)), layout_(layout) {
  if (rank() > max_rank) fail("{} dimensions are more than the limit of {}", rank(), max_rank);
  if (!layout.empty() && layout.rank() != rank()) {
    fail("shape {} does not have the {} axes of {}", Shape(dims_), layout.rank(), layout);
  }
}

Shape::Shape(const Dims& sizes, const Layout& layout)
    : Shape(std::vector<Dim>(sizes.begin(), sizes.end()), layout) {}

Shape Shape::of_unknown_rank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::with_layout(const Layout& layout) const {
  if (has_rank_) return Shape(dims_, layout);
  if (layout.empty()) return *this;
  return Shape(std::vector<Dim>(static_cast<std::size_t>(layout.rank())), layout);
}

bool Shape::is_known() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_known); }

Dims Shape::sizes() const {
  if (!is_known()) fail("the sizes of shape {} are not all known", *this);
  Dims sizes;
  for (const Dim& dim : dims_) sizes.push_back(dim.size());
  return sizes;
}

bool Shape::may_equal(const Shape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  return std::ranges::equal(dims_, other.dims_, [](const Dim& a, const Dim& b) {
    return !a.is_known() || !b.is_known() || a.size() == b.size();
  });
}

int resolve_axis(std::int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail("axis {} is out of range for shape {}", axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

std::string to_string(const Dim& dim) {
  if (dim.is_known()) return std::to_string(dim.size());
  return dim.name().empty() ? "?" : dim.name();
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "(...)";
  const std::string dims = fmt::format("({})", fmt::join(shape.dims(), ", "));
  return shape.layout().empty() ? dims : dims + " " + to_string(shape.layout());
}

}  // namespace tarn
