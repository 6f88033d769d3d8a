#include "ops/pooling/cpu/pass.h"

#include <algorithm>
#include <utility>

#include "core/memory_check.h"
#include "core/parallel.h"
#include "ops/pooling/cpu/interludes.h"

namespace tarn::pooling::cpu {
namespace {

/// The digits of `number`, where each axis has its own base.
template <class Base>
Extent digits(std::int64_t number, const std::array<AxisCut, tile_rank>& cuts, Base base) {
  Extent index{};
  for (std::size_t axis = tile_rank; axis-- > 0 && number > 0;) {
    index[axis] = number % std::invoke(base, cuts[axis]);
    number /= std::invoke(base, cuts[axis]);
  }
  return index;
}

/// About what one program holds. A scan lists its windows, and has a call for each of its grids.
double program_bytes(const Strategy& strategy, const std::array<AxisCut, tile_rank>& cuts) {
  double bytes = sizeof(Program) + strategy.stages.size() * sizeof(Call);
  for (const Stage& stage : strategy.stages) {
    if (stage.kind != Stage::Kind::scan && stage.kind != Stage::Kind::transpose) continue;
    const std::size_t axis = stage.first_axis();
    if (!strategy.scans(axis)) continue;
    const auto windows = static_cast<double>(cuts[axis].target(0).size());
    const double grids = std::min(static_cast<double>(strategy.maps[axis].grid_period()), windows);
    bytes += windows * sizeof(ScanWindow) + grids * sizeof(Call);
  }
  return bytes;
}

}  // namespace

Pass::Pass(const Task& task, int threads)
    : strategy_(task),
      threads_(threads_for(strategy_.traffic(), threads)),
      cuts_(cut_into_tiles(strategy_, threads_)) {
  const Interlude common = strategy_.is(PoolType::lp) ? lp_rescuer(strategy_)
                           : task.writes_indices      ? index_writer(strategy_)
                                                      : Interlude();
  std::int64_t kinds = 1;
  for (const AxisCut& cut : cuts_) {
    tile_count_ *= cut.count();
    kinds *= cut.kind_count();
  }
  require_memory(static_cast<double>(kinds) * program_bytes(strategy_, cuts_),
                 "a table of windows");
  programs_.reserve(static_cast<std::size_t>(kinds));
  for (std::int64_t number = 0; number < kinds; ++number) {
    const Extent kind = digits(number, cuts_, &AxisCut::kind_count);
    Tile tile;
    for (std::size_t axis = 0; axis < tile_rank; ++axis) {
      tile[axis] =
          strategy_.maps[axis].segment(cuts_[axis].target(cuts_[axis].example(kind[axis])));
    }
    programs_.push_back(write_program(strategy_, tile));
    interludes_.push_back(strategy_.has(Stage::Kind::scatter)
                              ? gradient_scatterer(strategy_, programs_.back(), tile)
                              : common);
    values_bytes_ = std::max(values_bytes_, programs_.back().scratch_bytes);
  }
  worker_bytes_ = task.records_choices() ? 2 * values_bytes_ : values_bytes_;

  std::ranges::transform(
      std::array{Memory::source, Memory::beside_source, Memory::target, Memory::beside_target},
      tensor_views_.begin(), [&](Memory memory) { return tensor_view(strategy_, memory); });
  if (tile_count_ == 1) threads_ = 1;
  require_memory(static_cast<double>(worker_bytes_) * threads_, "the scratch for its windows");
}

std::size_t Pass::held_bytes() const {
  std::size_t bytes = 0;
  for (const Program& program : programs_) bytes += program.held_bytes();
  return bytes;
}

void Pass::run(const Tensors& tensors, std::byte* scratch) const {
  parallel_for(tile_count_, threads_, [&](std::int64_t begin, std::int64_t end, int worker) {
    run_tiles(begin, end, tensors, scratch + worker * worker_bytes_);
  });
}

void Pass::run_tiles(std::int64_t begin, std::int64_t end, const Tensors& tensors,
                     std::byte* scratch) const {
  Bases bases;
  bases[Memory::scratch] = scratch;
  bases[Memory::ranks] = scratch + values_bytes_;
  const Program* previous = nullptr;
  Extent index = digits(begin, cuts_, &AxisCut::count);
  Tile tile;
  std::size_t first_moved = 0;

  for (std::int64_t number = begin; number < end; ++number) {
    std::int64_t kind = 0;
    for (std::size_t axis = 0; axis < tile_rank; ++axis) {
      const AxisCut& cut = cuts_[axis];
      if (cut.count() == 1 && number > begin) continue;
      if (axis >= first_moved) tile[axis] = strategy_.maps[axis].segment(cut.target(index[axis]));
      kind = kind * cut.kind_count() + cut.kind(index[axis]);
    }
    for (const View& view : tensor_views_) {
      std::byte* start = tensors.bases[view.memory];
      if (start == nullptr) continue;
      for (std::size_t axis = 0; axis < tile_rank; ++axis) {
        const Cells& cells = view.memory < Memory::target ? tile[axis].source : tile[axis].target;
        start += cells.begin * view.stride[axis];
      }
      bases[view.memory] = start;
    }

    const Program& program = programs_[static_cast<std::size_t>(kind)];
    if (&program != std::exchange(previous, &program)) {
      bases[Memory::divisors] = const_cast<std::byte*>(program.divisors.data());
      run_calls(program.setup, bases);
    }
    const std::span calls(program.calls);
    run_calls(calls.first(program.interlude_at), bases);
    if (const Interlude& interlude = interludes_[static_cast<std::size_t>(kind)]) {
      interlude({strategy_, program, tile, bases, tensors});
    }
    run_calls(calls.subspan(program.interlude_at), bases);

    for (first_moved = inner_axis;
         ++index[first_moved] == cuts_[first_moved].count() && first_moved > 0;) {
      index[first_moved--] = 0;
    }
  }
}

}  // namespace tarn::pooling::cpu
