// The stage that pools small square windows, over all axes, in one pass.

#include <algorithm>

#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {

SlideAxis TileWriter::slide_axis(std::size_t axis) const {
  const auto& [target, source] = tile_[axis];
  const Cells& inputs = strategy_.is_forward() ? source : target;
  const Cells& outputs = strategy_.is_forward() ? target : source;
  return {strategy_.maps[axis].axis().origin(outputs.begin) - inputs.begin, inputs.size(),
          outputs.size()};
}

/// Bytes have no masked load, so the slide reads a copy that has room on both sides.
View TileWriter::choices_with_margins(const Block& in) {
  const Extent margin{1, 1, 1, 1, slide_margin};
  program_.allocate(margin, 1);
  const View choices = program_.allocate(in.extent, 1);
  program_.allocate(margin, 1);
  copy(in.extent, in.ranks, choices);
  return choices;
}

void TileWriter::slide(Block in, const Block& out, const View& divisors) {
  if (std::ranges::count(in.extent, 0) > 0) return fill_identity(program_.calls, out);
  if (reads_choices()) in.ranks = choices_with_margins(in);
  const std::int64_t stride = strategy_.maps[width_axis].axis().stride;
  Slide slide{.combiner = combiner_for(in, out, divisors),
              .rows = slide_axis(height_axis),
              .columns = slide_axis(width_axis),
              .inner = in.extent[inner_axis]};
  // Going back, a lane has the cells from the start of one window to that of the next.
  const std::int64_t places =
      strategy_.is_forward()
          ? slide.columns.outputs
          : ceil_div(slide.columns.inputs + (-slide.columns.origin) % stride, stride);
  // Whether vectors may run on from one cell into the next.
  const bool is_flat =
      slide.inner == 1 ||
      (stride == 1 && divisors.stride[width_axis] == slide.inner * divisors.stride[inner_axis]);
  slide.cells = is_flat ? 1 : places;
  slide.divisor_step = divisors.pitch(width_axis);
  slide.divisors_repeat = divisors.stride[slide.inner == 1 ? width_axis : inner_axis] == 0;

  for (const Run& run : strategy_.maps[depth_axis].runs(tile_[depth_axis])) {
    const Block from = in.part(depth_axis, run.reach.first, run.length, run.advance);
    const Block to = out.part(depth_axis, run.first_target, run.length, run.target_step);
    if (run.reach.count == 0) {
      fill_identity(program_.calls, to);
      continue;
    }
    const View by = divisors.from(depth_axis, run.first_target, run.target_step);
    const Operands operands{from.values, by ? by : from.ranks, to.values, to.ranks};
    Instruction& instruction = add_call(program_.calls, {1, 1, 1, 1, 1}, operands)->instruction;
    instruction.length = is_flat ? places * slide.inner : slide.inner;
    instruction.loops[0].count = run.length;
    instruction.loops[1].count = out.extent[outer_axis];
    for (std::size_t i = 0; i < operand_count; ++i) {
      instruction.loops[0].step[i] = operands[i].stride[depth_axis];
      instruction.loops[1].step[i] = operands[i].stride[outer_axis];
      slide.pitch[i] = operands[i].pitch(height_axis);
    }
    instruction.taps =
        extended({Tap(0, 0, top_rank(in))}, run.reach, strategy_.maps[depth_axis], in, depth_axis);
    instruction.slide = slide;
    instruction.is_indivisible = true;
    const SlideWindow window{strategy_.maps[width_axis].axis().kernel, stride, slide.inner > 1,
                             run.reach.count > 1};
    instruction.run =
        (strategy_.is_forward() ? slide_kernel : slide_back_kernel)(slide.combiner, window);
  }
}

}  // namespace tarn::pooling::cpu
