// Tensors as text, in the manner of NumPy.

#include <ostream>
#include <sstream>
#include <string>

#include "tarn/core/tensor.h"

namespace tarn {
namespace {

/// A tensor with more elements than this shows only the ends of its long axes.
constexpr std::int64_t most_in_full = 200;
constexpr std::int64_t shown_at_each_end = 3;

class Printer {
 public:
  /// Numbers take the precision and notation of `format`.
  Printer(const Tensor& tensor, const std::ios& format) : tensor_(tensor.to(Device::cpu())) {
    number_.flags(format.flags() | std::ios::boolalpha);
    number_.precision(format.precision());
    for (int axis = 0; axis + 1 < tensor.rank(); ++axis) several_rows_ |= tensor.shape()[axis] > 1;
  }

  std::string text() {
    if (tensor_.size() == 0) return " []";
    if (!several_rows_) return " " + part(0, 0);
    part(0, 0);  // finds the width of the columns
    return "\n" + part(0, 0);
  }

 private:
  std::string element(std::int64_t index) {
    number_.str("");
    visit_dtype(tensor_.dtype(), [&]<class T>(std::type_identity<T>) {
      // The plus makes numbers of bytes and of 16-bit floats.
      const T value = tensor_.data<T>()[index];
      std::is_same_v<T, bool> ? number_ << static_cast<bool>(value) : number_ << +value;
    });
    const std::string digits = number_.str();
    if (several_rows_) width_ = std::max(width_, digits.size());
    return std::string(std::max(width_, digits.size()) - digits.size(), ' ') + digits;
  }

  /// The elements that have a given flat index over the axes before `axis`.
  std::string part(int axis, std::int64_t index) {
    if (axis == tensor_.rank()) return element(index);
    const std::int64_t size = tensor_.shape()[axis];
    const bool shortened = tensor_.size() > most_in_full && size > 2 * shown_at_each_end;
    std::string text = "[";
    for (std::int64_t i = 0; i < size; ++i) {
      if (shortened && i == shown_at_each_end) {
        text += separator(axis) + "...";
        i = size - shown_at_each_end;
      }
      if (i > 0) text += separator(axis);
      text += part(axis + 1, index * size + i);
    }
    return text + "]";
  }

  /// Each row has a line, and a blank one comes between matrices.
  std::string separator(int axis) const {
    const int axes_within = tensor_.rank() - 1 - axis;
    if (axes_within == 0) return ", ";
    return (axes_within == 1 ? ",\n" : ",\n\n") +
           std::string(static_cast<std::size_t>(axis) + 1, ' ');
  }

  Tensor tensor_;
  std::ostringstream number_;
  bool several_rows_ = false;
  std::size_t width_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined";
  std::string heading = to_string(tensor.type());
  if (!tensor.device().is_cpu()) heading += " on " + to_string(tensor.device());
  return out << heading << Printer(tensor, out).text();
}

}  // namespace tarn
