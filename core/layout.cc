#include "tarn/core/layout.h"

#include <algorithm>
#include <charconv>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace tarn {
namespace {

/// The letters of the logical axes, in their order.
std::string_view logical_letters(int spatial_rank) {
  if (spatial_rank < 1 || spatial_rank > 3) {
    fail("a layout has 1 to 3 spatial axes, not {}", spatial_rank);
  }
  return std::array{"NCW", "NCHW", "NCDHW"}[static_cast<std::size_t>(spatial_rank - 1)];
}

[[noreturn]] void fail_to_parse(std::string_view name) {
  fail(
      "\"{}\" is not a layout: expected N, C and one of W, HW or DHW in any order, and at most one "
      "block of N and of C, as in NHWC or NCHW16c",
      name);
}

std::size_t size_slot(char letter) {
  if (letter != 'N' && letter != 'C') fail("only N and C can be blocked, not {}", letter);
  return letter == 'N' ? 0 : 1;
}

}  // namespace

Layout::Layout(std::string_view name) {
  if (name.empty()) return;
  std::string capitals;
  const char* const end = name.data() + name.size();
  for (const char* next = name.data(); next != end; ++next) {
    Axis axis;
    const char* const letter = std::from_chars(next, end, axis.block).ptr;
    if (letter == next) {
      axis.letter = *letter;
      capitals += *letter;
    } else {
      if (letter == end || axis.block < 1 || (*letter != 'n' && *letter != 'c')) {
        fail_to_parse(name);
      }
      axis.letter = *letter == 'n' ? 'N' : 'C';
    }
    const auto repeats = [&](const Axis& other) {
      return other.letter == axis.letter && (other.block > 0) == (axis.block > 0);
    };
    if (rank_ == std::ssize(axes_) || std::ranges::any_of(axes_, repeats)) fail_to_parse(name);
    axes_.data()[rank_++] = axis;
    next = letter;
  }
  std::ranges::sort(capitals);
  if (capitals != "CNW" && capitals != "CHNW" && capitals != "CDHNW") fail_to_parse(name);
}

Layout Layout::channels_first(int spatial_rank) { return logical_letters(spatial_rank); }

Layout Layout::channels_last(int spatial_rank) {
  return "N" + std::string(logical_letters(spatial_rank).substr(2)) + "C";
}

int Layout::spatial_rank() const {
  return static_cast<int>(std::ranges::count_if(axes_, [](const Axis& axis) {
    return axis.letter == 'D' || axis.letter == 'H' || axis.letter == 'W';
  }));
}

int Layout::axis_of(char letter) const {
  const auto* const found = std::ranges::find(axes_, Axis{letter, 0});
  return found == axes_.end() ? -1 : static_cast<int>(found - axes_.begin());
}

std::int64_t Layout::block_of(char letter) const {
  for (const Axis& axis : axes_) {
    if (axis.letter == letter && axis.block > 0) return axis.block;
  }
  return 1;
}

bool Layout::is_blocked() const {
  return std::any_of(axes_.begin(), axes_.begin() + rank_,
                     [](const Axis& axis) { return axis.block > 0; });
}

std::optional<std::int64_t> Layout::logical_size(char letter) const {
  const std::int64_t size = logical_sizes_[size_slot(letter)];
  return size < 0 ? std::nullopt : std::optional(size);
}

Layout Layout::with_logical_size(char letter, std::int64_t size) const {
  if (size < 0) fail("the logical size of {} is negative: {}", letter, size);
  Layout sized = *this;
  if (block_of(letter) > 1) sized.logical_sizes_[size_slot(letter)] = size;
  return sized;
}

Dims Layout::logical_shape(const Dims& shape) const {
  if (empty()) return shape;
  if (shape.size() != rank_) fail("shape {} does not have the {} axes of {}", shape, rank_, *this);
  Dims logical;
  for (const char letter : logical_letters(spatial_rank())) {
    const auto recorded = logical.size() < 2 ? logical_size(letter) : std::nullopt;
    logical.push_back(recorded.value_or(Dims{shape[axis_of(letter)], block_of(letter)}.product()));
  }
  if (memory_shape(logical) != shape) {
    fail("shape {} is not that of a {} tensor of logical shape {}, which is {}", shape, *this,
         logical, memory_shape(logical));
  }
  return logical;
}

Dims Layout::memory_shape(const Dims& logical) const {
  if (empty()) return logical;
  const std::string_view letters = logical_letters(spatial_rank());
  if (logical.size() != std::ssize(letters)) {
    fail("layout {} is for tensors of {} logical axes, but got {}", *this, letters.size(), logical);
  }
  Dims shape;
  for (int i = 0; i < rank_; ++i) {
    const Axis& axis = (*this)[i];
    const std::int64_t size = logical[static_cast<int>(letters.find(axis.letter))];
    shape.push_back(axis.block > 0 ? axis.block : ceil_div(size, block_of(axis.letter)));
  }
  return shape;
}

Layout Layout::sized_for(const Dims& logical) const {
  return with_logical_size('N', logical[0]).with_logical_size('C', logical[1]);
}

std::string to_string(const Layout& layout) {
  std::string name;
  for (int i = 0; i < layout.rank(); ++i) {
    const Layout::Axis& axis = layout[i];
    if (axis.block == 0) {
      name += axis.letter;
    } else {
      name += std::to_string(axis.block) + (axis.letter == 'N' ? 'n' : 'c');
    }
  }
  return name;
}

}  // namespace tarn
