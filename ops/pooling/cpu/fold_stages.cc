// The stages that reduce an axis with vectors across the axes inside it.

#include <algorithm>
#include <limits>

#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {
namespace {

constexpr double lowest = -std::numeric_limits<double>::infinity();

std::int64_t row_count(const Extent& extent) {
  return extent[outer_axis] * extent[depth_axis] * extent[height_axis];
}

/// The one stride that leads from each row to the next, or 0 if there is none.
std::int64_t row_stride(const Extent& extent, const View& view) {
  std::int64_t stride = 0;
  std::int64_t rows = 1;
  for (const std::size_t axis : {height_axis, depth_axis, outer_axis}) {
    if (extent[axis] == 1) continue;
    if (rows == 1) stride = view.stride[axis];
    if (view.stride[axis] != stride * rows) return 0;
    rows *= extent[axis];
  }
  return rows == 1 ? view.element : stride;
}

}  // namespace

Call* TileWriter::add_call(std::vector<Call>& calls, const Extent& extent,
                           const Operands& operands) {
  return std::ranges::count(extent, 0) > 0 ? nullptr : &calls.emplace_back(extent, operands);
}

void TileWriter::fill(std::vector<Call>& calls, const Extent& extent, const View& view,
                      double value) {
  if (Call* call = add_call(calls, extent, {View(), {}, view, {}})) {
    const auto single = static_cast<float>(value);
    call->instruction.scalar = type_of(view) == DType::float16    ? float16(single).bits
                               : type_of(view) == DType::bfloat16 ? bfloat16(single).bits
                                                                  : value;
    call->instruction.run = move_kernel(Move::fill, type_of(view), call->instruction);
  }
}

void TileWriter::fill_identity(std::vector<Call>& calls, const Block& block) {
  const bool is_max = strategy_.is(PoolType::max) && strategy_.is_forward();
  fill(calls, block.extent, block.values, is_max ? lowest : 0);
  if (block.ranks) fill(calls, block.extent, block.ranks, lowest);
}

void TileWriter::move(Move kind, const Extent& extent, const View& from, const View& to,
                      std::vector<Tap> taps) {
  if (Call* call = add_call(program_.calls, extent, {from, {}, to, {}})) {
    call->instruction.taps = std::move(taps);
    call->instruction.is_indivisible = kind == Move::stream;
    call->instruction.run = move_kernel(kind, strategy_.lane, call->instruction);
  }
}

void TileWriter::copy(const Extent& extent, const View& from, const View& to) {
  if (Call* call = add_call(program_.calls, extent, {from, {}, to, {}})) {
    call->instruction.taps.resize(1);
    call->instruction.run = fold_kernel(Combiner::max, type_of(from), call->instruction);
  }
}

Combiner TileWriter::combiner_for(const Block& in, const Block& out, const View& divisors) const {
  if (divisors) return scales_ ? Combiner::scaled_sum : Combiner::mean;
  if (!strategy_.is(PoolType::max)) return Combiner::sum;
  if (reads_choices()) return in.ranks ? Combiner::chosen_sum : Combiner::sum;
  return in.ranks ? Combiner::arg_max : out.ranks ? Combiner::first_arg_max : Combiner::max;
}

void TileWriter::fold(const Block& in, const Block& out, std::vector<Tap> taps,
                      const View& divisors, std::int64_t group_size) {
  const bool spreads = group_size > 1 && !strategy_.is_forward();
  if (taps.empty()) {
    Block cells = out;
    if (spreads) {
      cells.extent[width_axis] *= group_size;
      cells.values.stride[width_axis] /= group_size;
    }
    return fill_identity(program_.calls, cells);
  }
  const Combiner combiner = combiner_for(in, out, divisors);
  Operands operands{in.values, divisors ? divisors : in.ranks, out.values, out.ranks};
  operands[spreads ? output : input].element *= group_size;
  if (Call* call = add_call(program_.calls, out.extent, operands)) {
    Instruction& instruction = call->instruction;
    instruction.taps = std::move(taps);
    instruction.stores_choices = out.ranks.memory == Memory::beside_target;
    const DType dtype = strategy_.task.geometry.dtype;
    if (in.values.memory == Memory::source && dtype != strategy_.lane) {
      instruction.run = widening_fold_kernel(combiner, dtype, instruction);
    } else if (group_size == 1) {
      instruction.run = fold_kernel(combiner, strategy_.lane, instruction);
    } else if (spreads) {
      instruction.run = spread_groups_kernel(combiner, group_size, instruction);
    } else {
      instruction.run = fold_groups_kernel(combiner, strategy_.lane, group_size, instruction);
    }
  }
}

/// Each of `taps`, followed along one more axis. The result is in row-major order.
std::vector<Tap> TileWriter::extended(const std::vector<Tap>& taps, const Reach& reach,
                                      const AxisMap& map, const Block& in, std::size_t axis) const {
  std::vector<Tap> result;
  result.reserve(taps.size() * static_cast<std::size_t>(reach.count));
  for (const Tap& tap : taps) {
    for (std::int64_t i = 0; i < reach.count; ++i) {
      const std::int64_t cell = i * map.source_step();
      result.emplace_back(
          tap.offset + cell * in.values.pitch(axis),
          tap.second_offset + cell * in.ranks.pitch(axis),
          static_cast<std::int64_t>(tap.rank) -
              (reach.first_tap + i * map.tap_step()) * strategy_.rank_weights[axis]);
    }
  }
  return result;
}

TileWriter::AxisRuns TileWriter::runs_along(const AxisSet& axes) const {
  AxisRuns runs;
  for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
    if (axes[axis]) runs[axis] = strategy_.maps[axis].runs(tile_[axis]);
  }
  return runs;
}

void TileWriter::fold_runs(const AxisRuns& runs, const Block& in, const Block& out,
                           const View& divisors, std::int64_t group_size) {
  // One fold for each way to take a run from every axis that has any.
  const auto descend = [&](const auto& self, std::size_t axis, const Block& from, const Block& to,
                           const View& by, const std::vector<Tap>& taps) -> void {
    if (axis > width_axis) return fold(from, to, taps, by, group_size);
    if (runs[axis].empty()) return self(self, axis + 1, from, to, by, taps);
    for (const Run& run : runs[axis]) {
      self(self, axis + 1, from.part(axis, run.reach.first, run.length, run.advance),
           to.part(axis, run.first_target, run.length, run.target_step),
           by.from(axis, run.first_target, run.target_step),
           extended(taps, run.reach, strategy_.maps[axis], in, axis));
    }
  };
  descend(descend, depth_axis, in, out, divisors, {Tap(0, 0, top_rank(in))});
}

void TileWriter::group(const AxisSet& axes, const Block& in, const Block& out,
                       const View& divisors) {
  const std::int64_t size = strategy_.maps[width_axis].axis().stride;
  AxisRuns runs = runs_along(AxisSet(axes).reset(width_axis));
  if (strategy_.is_forward()) {
    runs[width_axis] = {{0, 1, out.extent[width_axis], {0, 1, 0}, size}};
  } else {
    const std::int64_t covered = in.extent[width_axis] * size;
    fill_identity(program_.calls, out.part(width_axis, covered, out.extent[width_axis] - covered));
    runs[width_axis] = {{0, size, in.extent[width_axis], {0, 1, 0}, 1}};
  }
  fold_runs(runs, in, out, divisors, size);
}

void TileWriter::spread(const Block& in, const Block& out, const View& divisors) {
  std::vector<Tap> cells{Tap(0, 0, top_rank(in))};
  Block covered = out;
  View origins = out.values;
  for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
    const std::int64_t size = strategy_.maps[axis].axis().kernel;
    const std::int64_t end = in.extent[axis] * size;
    fill_identity(program_.calls, covered.part(axis, end, out.extent[axis] - end));
    covered.extent[axis] = end;
    origins = origins.from(axis, 0, size);
    cells = extended(cells, {0, size, 0}, AxisMap(), out, axis);
  }
  if (Call* call = add_call(program_.calls, in.extent,
                            {in.values, divisors ? divisors : in.ranks, origins, {}})) {
    call->instruction.taps = std::move(cells);
    call->instruction.run =
        spread_windows_kernel(combiner_for(in, out, divisors), call->instruction);
  }
}

void TileWriter::scan(std::size_t axis, const Block& in, const Block& out) {
  const AxisMap& map = strategy_.maps[axis];
  const Combiner combiner = combiner_for(in, out, {});
  // With a dilation, each grid of source cells is scanned on its own.
  const std::int64_t step = map.source_step();
  const std::int64_t grids = map.grid_period();
  for (std::int64_t grid = 0; grid < std::min(grids, out.extent[axis]); ++grid) {
    std::vector<ScanWindow> windows;
    std::int64_t residue = 0;
    for (std::int64_t index = grid; index < out.extent[axis]; index += grids) {
      const Reach reach = map.reach(tile_[axis], index);
      if (reach.count == 0) {
        const std::int64_t end = windows.empty() ? 0 : windows.back().end;
        windows.push_back({end, end, end});
      } else {
        residue = reach.first % step;
        const std::int64_t begin = reach.first / step;
        windows.push_back({begin, begin + reach.count, begin - reach.first_tap});
      }
    }
    const Block from = in.part(axis, residue, 1, step);
    const Block to = out.part(axis, grid, 1, grids);
    if (Call* call =
            add_call(program_.calls, to.extent, {from.values, from.ranks, to.values, to.ranks})) {
      call->instruction.taps = {{from.values.pitch(axis), 0, -strategy_.rank_weights[axis]},
                                {to.values.pitch(axis), to.ranks.pitch(axis), 0}};
      call->instruction.windows = std::move(windows);
      call->instruction.run = scan_kernel(combiner, strategy_.lane, call->instruction);
    }
  }
}

/// Between `rows`, of the given extent, and `columns`, whose inner axis runs over those rows.
void TileWriter::transpose(const Extent& extent, const View& rows, const View& columns,
                           bool to_columns) {
  if (!rows || std::ranges::count(extent, 0) > 0) return;
  if (row_stride(extent, rows) == 0) {
    const View dense = program_.allocate(extent, rows.element);
    if (to_columns) copy(extent, rows, dense);
    transpose(extent, dense, columns, to_columns);
    if (!to_columns) copy(extent, dense, rows);
    return;
  }
  struct Side {
    const View& view;
    std::int64_t count;
    std::int64_t stride;
  };
  const Side row_side{rows, row_count(extent), row_stride(extent, rows)};
  const Side column_side{columns, extent[width_axis], columns.stride[width_axis]};
  const Side& from = to_columns ? row_side : column_side;
  const Side& to = to_columns ? column_side : row_side;
  Instruction& instruction =
      add_call(program_.calls, {1, 1, 1, 1, 1}, {from.view, {}, to.view, {}})->instruction;
  instruction.is_indivisible = true;
  instruction.length = to.count;
  instruction.loops[0] = {from.count, {from.stride, 0, to.stride, 0}};
  instruction.run = move_kernel(Move::transpose, strategy_.lane, instruction);
}

void TileWriter::reduce_transposed(const Block& in, const Block& out) {
  const auto as_columns = [&](const Block& block) {
    return allocate({1, 1, 1, block.extent[width_axis], row_count(block.extent)},
                    bool(block.ranks));
  };
  const Block from = as_columns(in);
  const Block to = as_columns(out);
  transpose(in.extent, in.values, from.values, true);
  transpose(in.extent, in.ranks, from.ranks, true);
  if (strategy_.scans(width_axis)) {
    scan(width_axis, from, to);
  } else {
    fold_runs(runs_along(AxisSet().set(width_axis)), from, to, {});
  }
  transpose(out.extent, out.values, to.values, false);
  transpose(out.extent, out.ranks, to.ranks, false);
}

void TileWriter::splat(const Block& in, const Block& out) {
  View from = in.values.from(width_axis, 0, 0);
  from.element = 0;
  move(Move::splat, out.extent, from, out.values);
}

}  // namespace tarn::pooling::cpu
