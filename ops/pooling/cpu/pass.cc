#include "ops/pooling/cpu/pass.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/memory_check.h"
#include "core/parallel.h"
#include "ops/pooling/cpu/interludes.h"
#include "ops/pooling/cpu/lookahead_trial.h"

namespace tarn::pooling::cpu {
namespace {

/// The kind along each axis, for a program's number.
Extent kinds_of(std::int64_t number, const Cuts& cuts) {
  Extent kinds{};
  for (std::size_t axis = tile_rank; axis-- > 0 && number > 0;) {
    kinds[axis] = number % cuts[axis].kind_count();
    number /= cuts[axis].kind_count();
  }
  return kinds;
}

const Cells& cells_of(const View& tensor, const Segment& segment) {
  return tensor.memory < Memory::target ? segment.source : segment.target;
}

std::byte* start_of(const View& view, const Tile& tile, const Tensors& tensors) {
  std::byte* start = tensors.bases[view.memory];
  for (std::size_t axis = 0; axis < tile_rank && start != nullptr; ++axis) {
    start += cells_of(view, tile[axis]).begin * view.stride[axis];
  }
  return start;
}

/// The processor's own prefetching keeps up with a few long streams and little work between them.
bool may_gain_from_lookahead(const Strategy& strategy) {
  if (strategy.has(Stage::Kind::slide)) return strategy.moves_more_than(4 << 20);
  if (!strategy.is_beyond_cache()) return false;
  const Geometry& geometry = strategy.task.geometry;
  const auto skips_input = [](const Axis& axis) {
    return axis.out > 1 && axis.stride > axis.extent();
  };
  if (!strategy.is_forward() || std::ranges::any_of(geometry.axes, skips_input)) return false;
  const bool crosses_short_rows = geometry.inner < widest_vector && geometry.axes[1].kernel > 1;
  return crosses_short_rows || (strategy.task.records_choices() && strategy.stages[0].is_direct());
}

/// A gradient may be given tensors that it does not read.
bool is_worth_fetching(const Strategy& strategy, Memory tensor) {
  if (tensor == Memory::source) return true;
  if (tensor == Memory::target) return !strategy.has(Stage::Kind::stream);
  const Memory workspace = strategy.is_forward() ? Memory::beside_target : Memory::beside_source;
  return strategy.is(PoolType::lp) || (strategy.is(PoolType::max) && tensor == workspace);
}

/// About what one program holds. A scan lists its windows, and has a call for each of its grids.
double program_bytes(const Strategy& strategy, const Cuts& cuts) {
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
      may_look_ahead_(may_gain_from_lookahead(strategy_)),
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
    const Extent kind = kinds_of(number, cuts_);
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

void Pass::look_ahead(const Tile& tile, const Tensors& tensors, Lookahead& ahead) const {
  for (const View& view : tensor_views_ | std::views::reverse) {
    const std::byte* const start = start_of(view, tile, tensors);
    if (start == nullptr || !is_worth_fetching(strategy_, view.memory)) continue;
    // A run of memory for each step along the first axis that leaves a gap.
    std::int64_t bytes = view.element;
    std::int64_t runs = 1;
    std::int64_t pitch = 0;
    for (std::size_t axis = tile_rank; axis-- > 0 && runs == 1;) {
      const std::int64_t size = cells_of(view, tile[axis]).size();
      if (view.stride[axis] == bytes) {
        bytes *= size;
      } else {
        runs = size;
        pitch = view.stride[axis];
      }
    }
    runs = std::min<std::int64_t>(runs, Lookahead::most_runs / tensor_views_.size());
    while (runs-- > 0) ahead.add(start + runs * pitch, bytes);
  }
}

void Pass::clear_tails(const Program& program, const Tile& tile, Bases bases) const {
  const std::int64_t blocks = strategy_.task.geometry.channel_map.parts[1].size;
  const std::int64_t plane_bytes = tensor_views_[target_view].stride[outer_axis];
  const Cells& planes = tile[outer_axis].target;
  std::byte* const start = bases[Memory::target];
  Lookahead none;
  for (std::int64_t i = blocks - 1 - planes.begin % blocks; i < planes.size(); i += blocks) {
    bases[Memory::target] = start + i * plane_bytes;
    run_calls(program.tail, bases, none);
  }
}

void Pass::run_tiles(std::int64_t begin, std::int64_t end, const Tensors& tensors,
                     std::byte* scratch) const {
  Bases bases;
  bases[Memory::scratch] = scratch;
  bases[Memory::ranks] = scratch + values_bytes_;
  const Program* previous = nullptr;
  LookaheadTrial trial;
  TileCursor next(strategy_, cuts_, begin);

  for (std::int64_t number = begin; number < end; ++number) {
    const Tile tile = next.tile();
    const auto kind = static_cast<std::size_t>(next.kind());
    const Program& program = programs_[kind];
    for (const View& view : tensor_views_) bases[view.memory] = start_of(view, tile, tensors);
    Lookahead ahead;
    if (&program != std::exchange(previous, &program)) {
      bases[Memory::divisors] = const_cast<std::byte*>(program.divisors.data());
      run_calls(program.setup, bases, ahead);
    }
    const bool has_next = number + 1 < end;
    if (has_next) next.advance();
    if (has_next && may_look_ahead_) {
      const std::int64_t results = program.results();
      if (trial.looks_ahead(results)) {
        look_ahead(next.tile(), tensors, ahead);
        ahead.start(results);
      }
    }

    const std::span calls(program.calls);
    run_calls(calls.first(program.interlude_at), bases, ahead);
    if (const Interlude& interlude = interludes_[kind]) {
      interlude({strategy_, program, tile, bases, tensors});
    }
    run_calls(calls.subspan(program.interlude_at), bases, ahead);
    if (!program.tail.empty()) clear_tails(program, tile, bases);
  }
}

}  // namespace tarn::pooling::cpu
