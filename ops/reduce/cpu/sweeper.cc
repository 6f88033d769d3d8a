#include "ops/reduce/cpu/sweeper.h"

#include <algorithm>
#include <utility>

namespace tarn::reduce::cpu {
namespace {

void advance(Offsets& offsets, const Axis& axis, std::int64_t steps) {
  for (int array = 0; array < array_count; ++array) offsets[array] += steps * axis.strides[array];
}

/// Moves to the given place in row-major order over `axes`. Returns its index along the last.
std::int64_t move_along(Offsets& offsets, const std::vector<Axis>& axes, std::int64_t index) {
  if (axes.empty()) return 0;
  const std::int64_t along_last = axes.size() == 1 ? index : index % axes.back().size;
  for (std::size_t i = axes.size() - 1; i > 0; --i) {
    advance(offsets, axes[i], index % axes[i].size);
    index /= axes[i].size;
  }
  advance(offsets, axes[0], index);
  return along_last;
}

}  // namespace

Unit::Unit(const Pass& pass, std::int64_t index) : last_tile(pass.tiling.tiles) {
  const Tiling& tiling = pass.tiling;
  if (pass.chunks > 1) {
    // Neighbouring units share a chunk, so that each thread reads one stretch of memory.
    chunk = index / tiling.tasks;
    index %= tiling.tasks;
    first_tile = chunk * tiling.tiles / pass.chunks;
    last_tile = (chunk + 1) * tiling.tiles / pass.chunks;
  }
  const std::int64_t place = move_along(offsets, tiling.task_axes, index);
  if (tiling.groups.size > 1) {
    groups = std::min(tiling.breadth, tiling.groups.size - place * tiling.breadth);
  }
  results = groups * pass.spreads[result].group_size;
}

void* Sweeper::run(void* to) {
  const Piece row{unit_.offsets, unit_.groups};
  if (pass_.tiling.rows.size > 1) {
    const bool has_folds = !pass_.spreads[result].folds.empty();
    add_tiles(unit_.first_tile, unit_.last_tile, has_folds ? source_.buffer(sums) : to, sums + 1);
    if (has_folds) fold_row(source_.buffer(sums), sweep_.later_fold, to);
  } else if (room_in_place(row.offsets) >= source_.size_of(row)) {
    fold_row(source_.address(big, row.offsets[big]), pass_.in_place_fold, to);
  } else {
    fold_row(elements(row), sweep_.first_fold, to);
  }
  return to;
}

std::int64_t Sweeper::room_in_place(const Offsets& offsets) const {
  if (sweep_.step != Sweep::Step::none || pass_.in_place_fold == nullptr) return 0;
  return pass_.readable[big] - offsets[big];
}

const void* Sweeper::elements(const Piece& piece) {
  void* to = source_.buffer(produced);
  const void* const from = source_.elements(piece, to);
  const std::int64_t size = source_.size_of(piece);
  if (sweep_.kept != nullptr)
    to = std::exchange(sweep_.kept, sweep_.kept + size * pass_.element_bytes);
  switch (sweep_.step) {
    case Sweep::Step::none: return from;
    case Sweep::Step::scale: pass_.rows.scale(from, to, size, sweep_.factor); break;
    case Sweep::Step::shifted_exp:
      pass_.rows.shifted_exp(from, source_.references(piece), to, size);
      break;
    case Sweep::Step::locate:
      pass_.rows.locate(from, source_.references(piece), source_.positions(piece), to, size,
                        piece.offsets[position],
                        pass_.plan.select_last_index ? 0 : pass_.plan.count);
      break;
  }
  return to;
}

void Sweeper::add_tiles(std::int64_t first, std::int64_t last, void* to, int free) {
  if (last - first == 1) return add_tile(first, to);
  const std::int64_t middle = first + (last - first + 1) / 2;
  add_tiles(first, middle, to, free);
  add_tiles(middle, last, source_.buffer(free), free + 1);
  sweep_.later_fold({.from = source_.buffer(free),
                     .to = to,
                     .shape = {.width = unit_.groups * pass_.tiling.group_size},
                     .resumes = true});
}

void Sweeper::add_tile(std::int64_t tile, void* to) {
  const Tiling& tiling = pass_.tiling;
  Offsets offsets = unit_.offsets;
  const std::int64_t place = move_along(offsets, tiling.tile_axes, tile);
  std::int64_t left = std::min(tiling.height, tiling.rows.size - place * tiling.height);
  const std::int64_t width = unit_.groups * tiling.group_size;
  bool resumes = false;
  const auto add_rows = [&](FoldKernel fold, const void* from, std::int64_t rows,
                            std::int64_t stride) {
    fold({from, to, {1, rows, width}, stride, std::exchange(resumes, true)});
    advance(offsets, tiling.rows, rows);
    left -= rows;
  };

  if (const std::int64_t room = room_in_place(offsets) - width; room >= 0) {
    const std::int64_t stride = tiling.rows.strides[big];
    const std::int64_t rows = (left - 1) * stride <= room ? left : room / stride + 1;
    add_rows(pass_.in_place_fold, source_.address(big, offsets[big]), rows, stride);
  }
  while (left > 0) {
    const std::int64_t rows = std::min(left, pass_.piece_rows);
    add_rows(sweep_.first_fold, elements({offsets, rows * unit_.groups}), rows, width);
  }
}

void Sweeper::fold_row(const void* row, FoldKernel fold, void* to) const {
  const std::vector<FoldShape>& folds = pass_.spreads[result].folds;
  if (folds.empty()) fold({row, to, {.width = unit_.results}});
  for (std::size_t i = 0; i < folds.size(); ++i) {
    void* const next =
        i + 1 == folds.size() ? to : source_.buffer(i % 2 == 0 ? folded_even : folded_odd);
    fold({row, next, {unit_.groups * folds[i].groups, folds[i].count, folds[i].width}});
    row = next;
    fold = sweep_.later_fold;
  }
}

}  // namespace tarn::reduce::cpu
