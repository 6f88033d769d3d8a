#pragma once

// Writes the Program of one tile: the stages in tile_writer.cc, and their spatial methods in
// fold_stages.cc, slide_stage.cc and shift_stage.cc.

#include <array>
#include <span>
#include <vector>

#include "ops/pooling/cpu/program.h"
#include "ops/pooling/cpu/strategy.h"

namespace tarn::pooling::cpu {

using Tile = std::array<Segment, tile_rank>;

/// Its offsets count from the tile's first elements, so it also serves the tiles that are like it.
Program write_program(const Strategy& strategy, const Tile& tile);

/// Each Memory that is a tensor, as a whole.
View tensor_view(const Strategy& strategy, Memory memory);

class TileWriter {
 public:
  TileWriter(const Strategy& strategy, const Tile& tile);
  Program write() &&;

 private:
  using AxisRuns = std::array<std::vector<Run>, tile_rank>;

  /// A row as the shift stage reads it: `length` cells from `first`, which may be negative. The
  /// tile's source starts `lead` cells in.
  struct PaddedRow {
    std::int64_t first = 0;
    std::int64_t lead = 0;
    std::int64_t length = 0;
  };

  // tile_writer.cc
  std::vector<Stage> stages_for_tile() const;
  Block source_block() const;
  Block destination(const Block& in, const Stage& stage, const Stage* next);
  void write_stage(const Stage& stage, const Block& in, const Block& out);
  void write_lp_step(LpStep step, const Block& in, const Block& out);
  void write_conversion(Conversion conversion, DType element, const Extent& extent,
                        const View& from, const View& to);
  void write_workspace(const Block& block);
  void write_tail(const Extent& extent);
  void fill_empty_windows(const Block& block);
  View divisors();
  Block allocate(const Extent& extent, bool with_ranks);
  void pause(const Block& in, const Block& out);

  // fold_stages.cc
  Call* add_call(std::vector<Call>& calls, const Extent& extent, const Operands& operands);
  void fill(std::vector<Call>& calls, const Extent& extent, const View& view, double value);
  void fill_identity(std::vector<Call>& calls, const Block& block);
  void move(Move kind, const Extent& extent, const View& from, const View& to,
            std::vector<Tap> taps = {});
  void copy(const Extent& extent, const View& from, const View& to);
  Combiner combiner_for(const Block& in, const Block& out, const View& divisors) const;
  void fold(const Block& in, const Block& out, std::vector<Tap> taps, const View& divisors = {},
            std::int64_t group_size = 1);
  std::vector<Tap> extended(const std::vector<Tap>& taps, const Reach& reach, const AxisMap& map,
                            const Block& in, std::size_t axis) const;
  AxisRuns runs_along(const AxisSet& axes) const;
  void fold_runs(const AxisRuns& runs, const Block& in, const Block& out, const View& divisors,
                 std::int64_t group_size = 1);
  void group(const AxisSet& axes, const Block& in, const Block& out, const View& divisors);
  void spread(const Block& in, const Block& out, const View& divisors);
  void scan(std::size_t axis, const Block& in, const Block& out);
  void transpose(const Extent& extent, const View& rows, const View& columns, bool to_columns);
  void reduce_transposed(const Block& in, const Block& out);
  void splat(const Block& in, const Block& out);

  // slide_stage.cc
  SlideAxis slide_axis(std::size_t axis) const;
  View choices_with_margins(const Block& in);
  void slide(Block in, const Block& out, const View& divisors);

  // shift_stage.cc
  PaddedRow padded_row() const;
  bool shift_needs_padding() const;
  bool shift_uses_levels() const;
  Block pad(const Block& rows, std::int64_t width);
  Block allocate_padded(const Extent& extent, bool with_ranks);
  Block allocate_phases(Extent extent, std::int64_t count, bool with_ranks);
  std::vector<Tap> taps_of(std::span<const Reach> series, std::vector<Block>& levels);
  void move_phases(Move kind, const Extent& extent, View from, View to, std::vector<Tap> phases);
  void shift_forward(const Block& in, const Block& out, const View& divisors);
  std::vector<Run> phase_runs(const Extent& phase) const;
  void shift_backward(const AxisSet& axes, const Block& in, const Block& out, const View& divisors);

  /// Choices are bytes, whatever the lanes are.
  DType type_of(const View& view) const {
    return view.element == lane_bytes() ? strategy_.lane : DType::uint8;
  }
  std::int64_t lane_bytes() const { return static_cast<std::int64_t>(size_of(strategy_.lane)); }
  bool makes_ranks() const { return strategy_.task.records_choices(); }
  bool reads_choices() const { return strategy_.reads_choices(); }
  /// What the first fold starts ranks from.
  std::int64_t top_rank(const Block& in) const {
    return reads_choices() || !in.ranks ? strategy_.task.geometry.window_taps() : 0;
  }

  const Strategy& strategy_;
  const Tile& tile_;
  Program program_;
  /// Whether `divisors()` gave a factor instead: the exact reciprocal of a power of two.
  bool scales_ = false;
};

}  // namespace tarn::pooling::cpu
