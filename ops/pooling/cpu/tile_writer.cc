#include "ops/pooling/cpu/tile_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/lowest_finite.h"

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

bool only_stores(const Stage& stage) {
  return stage.kind == Kind::narrow || stage.kind == Kind::stream;
}

bool ends_reduction(const Stage& stage, const Stage* next) {
  return !only_stores(stage) && (next == nullptr || only_stores(*next));
}

/// Whether a stage can write its ranks straight to the workspace.
bool can_store_choices(const Strategy& strategy, const Stage& stage) {
  const Task& task = strategy.task;
  return task.writes_workspace && !task.writes_indices && task.geometry.choice_bytes() == 1 &&
         strategy.lane == DType::float32 && (stage.is_direct() || stage.kind == Kind::shift);
}

/// What each output along an axis brings to its divisor. One value stands for all if they are
/// equal.
std::vector<double> tap_counts(const Geometry& geometry, const Axis& axis, const Cells& outputs) {
  if (geometry.divisor_override != 0 || outputs.size() == 0) return {1};
  if (geometry.counts_every_tap(axis, outputs)) return {static_cast<double>(axis.kernel)};
  std::vector<double> counts;
  for (std::int64_t output = outputs.begin; output < outputs.end; ++output) {
    // The sum of an empty window is 0, and stays so.
    counts.push_back(
        std::max(1.0, static_cast<double>(geometry.counted_taps(axis.window(output)))));
  }
  return counts;
}

}  // namespace

View tensor_view(const Strategy& strategy, Memory memory) {
  const Geometry& geometry = strategy.task.geometry;
  const bool is_source = memory == Memory::source || memory == Memory::beside_source;
  const bool is_workspace =
      strategy.is(PoolType::max) && memory != Memory::source && memory != Memory::target;
  Extent extent;
  std::ranges::transform(strategy.maps, extent.begin(),
                         is_source ? &AxisMap::source_size : &AxisMap::target_size);
  return View::dense(
      memory, extent,
      is_workspace ? geometry.choice_bytes() : static_cast<std::int64_t>(size_of(geometry.dtype)));
}

Program write_program(const Strategy& strategy, const Tile& tile) {
  return TileWriter(strategy, tile).write();
}

TileWriter::TileWriter(const Strategy& strategy, const Tile& tile)
    : strategy_(strategy), tile_(tile) {}

Program TileWriter::write() && {
  const std::vector<Stage> stages = stages_for_tile();
  program_.calls.reserve(2 * stages.size());
  Block block = source_block();
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Stage* const next = i + 1 < stages.size() ? &stages[i + 1] : nullptr;
    const Block out = destination(block, stages[i], next);
    write_stage(stages[i], block, out);
    if (ends_reduction(stages[i], next) && strategy_.is(PoolType::max) && strategy_.is_forward()) {
      fill_empty_windows(out);
      pause(out, out);
    }
    block = out;
  }
  if (strategy_.task.writes_workspace && block.ranks.memory == Memory::ranks)
    write_workspace(block);
  if (strategy_.task.tail_lanes > 0) write_tail(block.extent);
  return std::move(program_);
}

/// Adds a copy where the first spatial stage needs padding or ranks that no stage before it gives.
std::vector<Stage> TileWriter::stages_for_tile() const {
  std::vector<Stage> stages = strategy_.stages;
  const auto first =
      std::ranges::find_if(stages, [](const Stage& stage) { return stage.axes.any(); });
  if (first == stages.end() || first->is_direct()) return stages;
  const bool wants_scratch =
      first->kind == Kind::shift && (shift_needs_padding() || shift_uses_levels());
  const bool lacks_ranks = makes_ranks() && (wants_scratch || first->kind != Kind::shift);
  if (lacks_ranks || (wants_scratch && first == stages.begin())) stages.insert(first, {Kind::fold});
  return stages;
}

Block TileWriter::source_block() const {
  Block block{{}, tensor_view(strategy_, Memory::source), {}};
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    block.extent[axis] = tile_[axis].source.size();
  }
  return block;
}

Block TileWriter::destination(const Block& in, const Stage& stage, const Stage* next) {
  Extent extent = in.extent;
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    if (stage.axes[axis]) extent[axis] = tile_[axis].target.size();
  }
  if (only_stores(stage)) return {extent, tensor_view(strategy_, Memory::target), in.ranks};
  const bool with_ranks = makes_ranks() && stage.kind != Kind::widen;
  if (next != nullptr && next->kind == Kind::shift) return allocate_padded(extent, with_ranks);
  const bool is_last = next == nullptr && strategy_.task.request != Request::null;
  const bool stores_choices = ends_reduction(stage, next) && can_store_choices(strategy_, stage);
  Block out{extent, {}, {}};
  if (!is_last || (with_ranks && !stores_choices)) out = allocate(extent, with_ranks);
  if (is_last) out.values = tensor_view(strategy_, Memory::target);
  if (stores_choices) out.ranks = tensor_view(strategy_, Memory::beside_target);
  return out;
}

void TileWriter::write_stage(const Stage& stage, const Block& given, const Block& out) {
  const DType dtype = strategy_.task.geometry.dtype;
  const bool is_forward = strategy_.is_forward();
  const View divisor_view = stage.divides ? divisors() : View();
  Block in = given;
  if (reads_choices() && stage.axes.any()) in.ranks = tensor_view(strategy_, Memory::beside_source);
  switch (stage.kind) {
    case Kind::fold: return fold_runs(runs_along(stage.axes), in, out, divisor_view);
    case Kind::scan: return scan(stage.first_axis(), in, out);
    case Kind::shift:
      return is_forward ? shift_forward(in, out, divisor_view)
                        : shift_backward(stage.axes, in, out, divisor_view);
    case Kind::group: return group(stage.axes, in, out, divisor_view);
    case Kind::slide: return slide(in, out, divisor_view);
    case Kind::spread: return spread(in, out, divisor_view);
    case Kind::stream: return move(Move::stream, in.extent, in.values, out.values);
    case Kind::transpose: return reduce_transposed(in, out);
    case Kind::splat: return splat(in, out);
    case Kind::scatter:
      if (out.values.memory != Memory::target || strategy_.task.request == Request::write) {
        fill_identity(program_.calls, out);
      }
      return pause(in, out);
    case Kind::widen:
      return write_conversion(Conversion::widen, dtype, in.extent, in.values, out.values);
    case Kind::narrow:
      return write_conversion(
          strategy_.task.request == Request::add ? Conversion::narrow_and_add : Conversion::narrow,
          dtype, in.extent, in.values, out.values);
    case Kind::lp_before:
      return write_lp_step(is_forward ? LpStep::power : LpStep::weight, in, out);
    case Kind::lp_after:
      return write_lp_step(is_forward ? LpStep::root : LpStep::gradient, in, out);
  }
}

void TileWriter::write_lp_step(LpStep step, const Block& in, const Block& out) {
  const Geometry& geometry = strategy_.task.geometry;
  View saved;
  if (step == LpStep::weight || step == LpStep::gradient) {
    saved = tensor_view(strategy_,
                        step == LpStep::weight ? Memory::beside_source : Memory::beside_target);
    if (geometry.dtype != strategy_.lane) {
      const View stored = std::exchange(saved, allocate(in.extent, false).values);
      write_conversion(Conversion::widen, geometry.dtype, in.extent, stored, saved);
    }
  }
  const bool is_last = step == LpStep::root || step == LpStep::gradient;
  Block alarm;
  if (is_last) {
    alarm = allocate({1, 1, 1, 1, 1}, false);
    fill(program_.calls, alarm.extent, alarm.values, 0);
  }
  const View flag{alarm.values.memory, alarm.values.offset};
  if (Call* call = add_call(program_.calls, in.extent, {in.values, saved, out.values, flag})) {
    call->instruction.scalar = geometry.p;
    call->instruction.run = lp_kernel(step, strategy_.lane, geometry.has_signed_cubes);
  }
  if (is_last) pause(alarm, out);
}

void TileWriter::write_conversion(Conversion conversion, DType element, const Extent& extent,
                                  const View& from, const View& to) {
  if (Call* call = add_call(program_.calls, extent, {from, {}, to, {}})) {
    call->instruction.run =
        conversion_kernel(conversion, strategy_.lane, element, call->instruction);
  }
}

void TileWriter::write_workspace(const Block& block) {
  const View workspace = tensor_view(strategy_, Memory::beside_target);
  Instruction& instruction =
      add_call(program_.calls, block.extent, {block.ranks, {}, workspace, {}})->instruction;
  instruction.run =
      rank_store_kernel(strategy_.lane, strategy_.task.geometry.choice_bytes(), instruction);
}

/// As bytes, which serves every element type.
void TileWriter::write_tail(const Extent& extent) {
  const std::int64_t lanes = strategy_.task.tail_lanes;
  View tail = tensor_view(strategy_, Memory::target).from(inner_axis, extent[inner_axis] - lanes);
  const std::int64_t bytes = lanes * std::exchange(tail.element, 1);
  tail.stride[inner_axis] = 1;
  fill(program_.tail, {1, extent[depth_axis], extent[height_axis], extent[width_axis], bytes}, tail,
       0);
}

/// A window with no tap has folded to -inf, like one that holds only -inf, but must not stay so.
void TileWriter::fill_empty_windows(const Block& block) {
  for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
    const AxisMap& map = strategy_.maps[axis];
    const auto is_empty = [&](std::int64_t index) {
      return map.reach(tile_[axis], index).count == 0;
    };
    const std::int64_t size = block.extent[axis];
    // Only a dilation can step over the input, and so empty a window between two that are not.
    if (map.axis().dilation <= map.axis().kept() && !is_empty(0) && !is_empty(size - 1)) continue;
    for (const Run& run : map.runs(tile_[axis])) {
      if (run.reach.count > 0) continue;
      const Block empty = block.part(axis, run.first_target, run.length);
      fill(program_.calls, empty.extent, empty.values,
           lowest_finite(strategy_.task.geometry.dtype));
    }
  }
}

/// The divisor of each output of the tile, stored only along the axes where it varies.
View TileWriter::divisors() {
  const Geometry& geometry = strategy_.task.geometry;
  std::array<std::vector<double>, 3> counts;
  Extent extent{1, 1, 1, 1, 1};
  for (std::size_t i = 0; i < 3; ++i) {
    const Segment& segment = tile_[depth_axis + i];
    counts[i] = tap_counts(geometry, geometry.axes[i],
                           strategy_.is_forward() ? segment.target : segment.source);
    extent[depth_axis + i] = std::ssize(counts[i]);
  }
  // A few channels make a vector only together with the width.
  constexpr std::int64_t few_channels = 8;
  if (extent[width_axis] > 1 && geometry.inner < few_channels) extent[inner_axis] = geometry.inner;

  const double fixed =
      geometry.divisor_override == 0 ? 1 : static_cast<double>(geometry.divisor_override);
  const double first = fixed * counts[0][0] * counts[1][0] * counts[2][0];
  int exponent = 0;
  scales_ = extent == Extent{1, 1, 1, 1, 1} && std::frexp(first, &exponent) == 0.5;
  const auto append = [&](auto value) {
    const auto* const bytes = reinterpret_cast<const std::byte*>(&value);
    for (std::int64_t i = 0; i < extent[inner_axis]; ++i) {
      program_.divisors.insert(program_.divisors.end(), bytes, bytes + sizeof value);
    }
  };
  for (const double depth : counts[0]) {
    for (const double height : counts[1]) {
      for (const double width : counts[2]) {
        const double divisor = scales_ ? 1 / first : fixed * depth * height * width;
        strategy_.lane == DType::float64 ? append(divisor) : append(static_cast<float>(divisor));
      }
    }
  }
  View view = View::dense(Memory::divisors, extent, lane_bytes());
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    if (extent[axis] == 1) view.stride[axis] = 0;
  }
  return view;
}

Block TileWriter::allocate(const Extent& extent, bool with_ranks) {
  Block block{extent, program_.allocate(extent, lane_bytes()), {}};
  if (with_ranks) {
    block.ranks = block.values;
    block.ranks.memory = Memory::ranks;
  }
  return block;
}

void TileWriter::pause(const Block& in, const Block& out) {
  program_.interlude_at = program_.calls.size();
  program_.interlude_input = in;
  program_.interlude_output = out;
}

}  // namespace tarn::pooling::cpu
