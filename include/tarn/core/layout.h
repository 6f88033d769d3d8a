#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/core/dims.h"

namespace tarn {

/// Names a tensor's axes in memory order, such as "NCHW", "NDHWC" or "NCHW16c".
///
/// A number and a small letter split a block off that axis: an "NCHW16c" tensor of 17 channels has
/// the shape (N, 2, H, W, 16), and the last 15 lanes of its second block, the tail, are zero.
/// An empty layout says nothing, and operators then take a tensor as channels-first.
class Layout {
 public:
  struct Axis {
    char letter = 0;         ///< N, C, D, H or W
    std::int32_t block = 0;  ///< the block's size, or 0 if this axis is not a block
    bool operator==(const Axis&) const = default;
  };

  Layout() = default;
  Layout(std::string_view name);
  Layout(const char* name) : Layout(std::string_view(name)) {}
  Layout(const std::string& name) : Layout(std::string_view(name)) {}
  /// "NCW", "NCHW" or "NCDHW".
  static Layout channels_first(int spatial_rank);
  /// "NWC", "NHWC" or "NDHWC".
  static Layout channels_last(int spatial_rank);

  bool empty() const { return rank_ == 0; }
  int rank() const { return rank_; }
  int spatial_rank() const;
  const Axis& operator[](int axis) const { return axes_.data()[axis]; }
  /// The position of the axis with this capital letter, or -1.
  int axis_of(char letter) const;
  /// The size of the block split off this letter's axis, or 1.
  std::int64_t block_of(char letter) const;
  bool is_blocked() const;

  /// The size, without its tail, that a blocked tensor records for 'N' or 'C'.
  std::optional<std::int64_t> logical_size(char letter) const;
  Layout with_logical_size(char letter, std::int64_t size) const;

  /// (N, C, spatial...) of a tensor of this layout, without tails.
  Dims logical_shape(const Dims& shape) const;
  /// The shape in memory of a tensor whose (N, C, spatial...) is `logical`.
  Dims memory_shape(const Dims& logical) const;
  /// This layout, recording the sizes that its blocked axes have in `logical`.
  Layout sized_for(const Dims& logical) const;

  /// Compares the axes alone: logical sizes belong to the tensor, like its shape.
  friend bool operator==(const Layout& a, const Layout& b) { return a.axes_ == b.axes_; }

 private:
  std::array<Axis, 7> axes_{};
  int rank_ = 0;
  std::array<std::int64_t, 2> logical_sizes_{-1, -1};
};

std::string to_string(const Layout& layout);

}  // namespace tarn
