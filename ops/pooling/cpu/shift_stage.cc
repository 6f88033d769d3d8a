// The stage that reduces the width with vectors along it. Rows are padded, so every window is
// whole, and a stride splits them into phases, so every tap is a shifted load.

#include <algorithm>
#include <functional>
#include <numeric>

#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {
namespace {

/// A wide window is put together from *levels*, in which each cell holds the fold of 4, 16, 64...
/// taps. Its cost then grows with the logarithm of its width.
constexpr std::int64_t level_radix = 4;
constexpr std::int64_t most_direct_taps = 8;

Extent with_width(Extent extent, std::int64_t width) {
  extent[width_axis] = width;
  return extent;
}

std::int64_t volume(const Extent& extent) {
  return std::accumulate(extent.begin(), extent.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace

TileWriter::PaddedRow TileWriter::padded_row() const {
  const Axis& axis = strategy_.maps[width_axis].axis();
  const auto& [target, source] = tile_[width_axis];
  std::int64_t first = 0;
  std::int64_t length = 0;
  if (strategy_.is_forward()) {
    first = axis.origin(target.begin);
    length = (target.size() - 1) * axis.stride + round_up(axis.extent(), axis.stride);
  } else {
    const std::int64_t cell = target.begin + axis.pad_begin;
    first = ceil_div(cell - axis.extent() + 1, axis.stride);
    length = (cell + round_up(target.size(), axis.stride) - 1) / axis.stride + 1 - first;
  }
  return {first, source.size() == 0 ? 0 : source.begin - first, length};
}

bool TileWriter::shift_needs_padding() const {
  return padded_row().length > tile_[width_axis].source.size();
}

bool TileWriter::shift_uses_levels() const {
  const Axis& axis = strategy_.maps[width_axis].axis();
  return !reads_choices() && ceil_div(axis.kernel, taps_apart(axis)) > most_direct_taps;
}

Block TileWriter::pad(const Block& rows, std::int64_t width) {
  const std::int64_t lead = padded_row().lead;
  const std::int64_t end = lead + width;
  fill_identity(program_.setup, rows.part(width_axis, 0, lead));
  fill_identity(program_.setup, rows.part(width_axis, end, rows.extent[width_axis] - end));
  return rows.part(width_axis, lead, width);
}

Block TileWriter::allocate_padded(const Extent& extent, bool with_ranks) {
  return pad(allocate(with_width(extent, padded_row().length), with_ranks), extent[width_axis]);
}

/// `levels[0]` is a dense block in the scratch, if any series is long.
std::vector<Tap> TileWriter::taps_of(std::span<const Reach> series, std::vector<Block>& levels) {
  const Axis& axis = strategy_.maps[width_axis].axis();
  // Within a phase, taps are as far apart as the windows over one cell.
  const std::int64_t step = windows_apart(axis);
  const std::int64_t rank_step = taps_apart(axis);
  const auto add_level = [&](std::int64_t span) {
    const Block& below = levels.back();
    std::vector<Tap> taps;
    for (std::int64_t i = 0; i < level_radix; ++i) {
      taps.emplace_back(i * span * step, 0, -i * span * rank_step);
    }
    // All rows as one. What straddles two of them is never read.
    const Extent flat{1, 1, 1, volume(levels[0].extent) - (level_radix * span - 1) * step, 1};
    Block level = allocate(levels[0].extent, bool(below.ranks));
    level.extent = flat;
    fold(below, level, std::move(taps));
    levels.push_back(level);
  };

  std::vector<Tap> taps;
  for (const Reach& reach : series) {
    std::size_t level = 0;
    std::int64_t span = 1;
    for (; shift_uses_levels() && reach.count / span > most_direct_taps - 2; span *= level_radix) {
      if (++level == levels.size()) add_level(span);
    }
    for (std::int64_t done = 0; done < reach.count; done += span) {
      // The rest takes narrower spans, but a max may as well see some taps twice.
      if (strategy_.is(PoolType::max)) done = std::min(done, reach.count - span);
      for (; done + span > reach.count; span /= level_radix) --level;
      const std::int64_t base =
          (levels[level].values.offset - levels[0].values.offset) / lane_bytes();
      taps.emplace_back(base + reach.first + done * step, 0,
                        top_rank(levels[0]) - reach.first_tap - done * rank_step);
    }
  }
  std::ranges::sort(taps, std::greater(), &Tap::rank);
  return taps;
}

void TileWriter::move_phases(Move kind, const Extent& extent, View from, View to,
                             std::vector<Tap> phases) {
  View& whole = kind == Move::deinterleave ? from : to;
  whole = whole.from(width_axis, 0, std::ssize(phases));
  whole.element *= std::ssize(phases);
  move(kind, extent, from, to, std::move(phases));
}

/// `count` blocks of the given extent, one after another. The first stands for all.
Block TileWriter::allocate_phases(Extent extent, std::int64_t count, bool with_ranks) {
  extent[outer_axis] *= count;
  return allocate(extent, with_ranks);
}

void TileWriter::shift_forward(const Block& in, const Block& out, const View& divisors) {
  const Axis& axis = strategy_.maps[width_axis].axis();
  const PaddedRow row = padded_row();
  const Extent phase = with_width(in.extent, row.length / axis.stride);
  Block rows = in.part(width_axis, -row.lead, row.length);
  if (axis.stride > 1) {
    std::vector<Tap> offsets;
    for (std::int64_t i = 0; i < axis.stride; ++i) offsets.emplace_back(i * volume(phase), 0, 0);
    const Block phases = allocate_phases(phase, axis.stride, bool(in.ranks));
    move_phases(Move::deinterleave, phase, rows.values, phases.values, offsets);
    if (in.ranks) move_phases(Move::deinterleave, phase, rows.ranks, phases.ranks, offsets);
    rows = phases;
  }
  std::vector<Reach> series;
  for (std::int64_t tap = 0; tap < std::min(taps_apart(axis), axis.kernel); ++tap) {
    const std::int64_t cell = tap * axis.dilation;
    series.push_back({cell % axis.stride * volume(phase) + cell / axis.stride,
                      ceil_div(axis.kernel - tap, taps_apart(axis)), tap});
  }
  std::vector levels{rows};
  fold(rows, out, taps_of(series, levels), divisors);
}

/// The outputs over the cells of each phase, as runs along the padded row.
std::vector<Run> TileWriter::phase_runs(const Extent& phase) const {
  const Axis& axis = strategy_.maps[width_axis].axis();
  std::vector<Run> runs;
  for (std::int64_t i = 0; i < axis.stride; ++i) {
    const std::int64_t cell = tile_[width_axis].target.begin + axis.pad_begin + i;
    Reach reach;
    // The last tap belongs to the first output.
    for (std::int64_t tap = axis.kernel - 1;
         tap >= std::max<std::int64_t>(axis.kernel - taps_apart(axis), 0); --tap) {
      const std::int64_t origin = cell - tap * axis.dilation;
      if (origin % axis.stride != 0) continue;
      reach = {origin / axis.stride - padded_row().first, tap / taps_apart(axis) + 1, tap};
    }
    runs.push_back({i * volume(phase), 1, phase[width_axis], reach, 1});
  }
  return runs;
}

void TileWriter::shift_backward(const AxisSet& axes, const Block& in, const Block& out,
                                const View& divisors) {
  const Axis& axis = strategy_.maps[width_axis].axis();
  const PaddedRow row = padded_row();
  const std::int64_t width = out.extent[width_axis];
  if (std::ranges::count(in.extent, 0) > 0) return fill_identity(program_.calls, out);

  Block rows = in.part(width_axis, -row.lead, row.length);
  if (reads_choices() && shift_needs_padding()) {
    const Block choices{rows.extent, program_.allocate(rows.extent, 1), {}};
    copy(in.extent, in.ranks, pad(choices, in.extent[width_axis]).values);
    rows.ranks = choices.values;
  }

  const Extent phase = with_width(out.extent, ceil_div(width, axis.stride));
  std::vector<Run> runs = phase_runs(phase);
  // Where each cell lies under one window, its phase is a part of the row as it stands.
  const bool is_ready =
      axis.stride > 1 && !reads_choices() &&
      std::ranges::all_of(runs, [](const Run& run) { return run.reach.count == 1; });
  Block phases = is_ready          ? rows
                 : axis.stride > 1 ? allocate_phases(phase, axis.stride, false)
                                   : out;
  phases.extent = phase;
  if (reads_choices()) {
    AxisRuns all = runs_along(AxisSet(axes).reset(width_axis));
    all[width_axis] = runs;
    fold_runs(all, rows, phases, {});
  } else if (!is_ready) {
    std::vector levels{rows};
    for (const Run& run : runs) {
      fold(rows, phases.part(width_axis, run.first_target, run.length),
           taps_of({&run.reach, 1}, levels), divisors);
    }
  }

  if (axis.stride > 1) {
    std::vector<Tap> offsets;
    for (const Run& run : runs) {
      offsets.emplace_back(is_ready ? run.reach.first : run.first_target, 0, 0);
    }
    const std::int64_t whole = width / axis.stride;
    for (std::int64_t i = 0; i < width % axis.stride; ++i) {
      copy(with_width(phase, 1), phases.values.from(width_axis, offsets.data()[i].offset + whole),
           out.values.from(width_axis, whole * axis.stride + i));
    }
    move_phases(Move::interleave, with_width(phase, whole), phases.values, out.values, offsets);
  }
  const std::int64_t kept =
      std::clamp<std::int64_t>(axis.kept() - tile_[width_axis].target.begin, 0, width);
  fill_identity(program_.calls, out.part(width_axis, kept, width - kept));
}

}  // namespace tarn::pooling::cpu
