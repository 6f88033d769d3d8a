#include "ops/pooling/cpu/program.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "tarn/core/backend.h"

namespace tarn::pooling::cpu {
namespace {

Pointers moved(Pointers pointers, const Loop& loop, std::int64_t steps) {
  for (std::size_t i = 0; i < operand_count; ++i) pointers[i] += steps * loop.step[i];
  return pointers;
}

/// Cuts a plane into batches, and prefetches before each.
void run_in_pieces(const Call& call, const Pointers& plane, Lookahead& ahead) {
  const Instruction& instruction = call.instruction;
  // A multiple of every pack, so that each element meets the same instructions as in a whole row.
  const std::int64_t unit = call.along_row.step[output] < 4 ? 768 : 192;
  const std::int64_t burst = ahead.results_per_burst();
  const std::int64_t piece = round_up(burst, unit);
  const std::int64_t length = instruction.length;
  const std::int64_t per_lane = instruction.results_per_lane();
  const Loop& rows = instruction.loops[0];
  const std::int64_t rows_at_once = std::max<std::int64_t>(burst / (length * per_lane), 1);
  for (std::int64_t row = 0; row < rows.count; row += rows_at_once) {
    const std::int64_t count = std::min(rows_at_once, rows.count - row);
    for (std::int64_t done = 0, size = 0; done < length; done += size) {
      size = length - done < 2 * piece ? length - done : piece;
      ahead.advance(count * size * per_lane);
      instruction.run(instruction, {moved(moved(plane, rows, row), call.along_row, done), size,
                                    count, 1, ahead});
    }
  }
}

/// Runs the loops from `Level` inward. The microkernel does the last two itself.
template <std::size_t Level>
void run_loops(const Call& call, const Pointers& pointers, Lookahead& ahead) {
  const Instruction& instruction = call.instruction;
  const Loop& loop = instruction.loops[Level];
  if constexpr (Level > 1) {
    for (std::int64_t i = 0; i < loop.count; ++i) {
      run_loops<Level - 1>(call, moved(pointers, loop, i), ahead);
    }
  } else if (ahead.is_active() && !instruction.is_indivisible) {
    for (std::int64_t i = 0; i < loop.count; ++i) {
      run_in_pieces(call, moved(pointers, loop, i), ahead);
    }
  } else {
    instruction.run(instruction,
                    {pointers, instruction.length, instruction.loops[0].count, loop.count, ahead});
  }
}

bool continues(const Loop& inner, const Loop& outer) {
  return std::ranges::equal(inner.step, outer.step, [&](std::int64_t step, std::int64_t next) {
    return step * inner.count == next;
  });
}

bool is_row(const Loop& loop, const Operands& operands) {
  return std::ranges::equal(loop.step, operands, [](std::int64_t step, const View& view) {
    return step == view.element || (step == 0 && view.memory == Memory::divisors);
  });
}

}  // namespace

View View::dense(Memory memory, const Extent& extent, std::int64_t element) {
  View view{memory, 0, {}, element};
  for (std::size_t axis = tile_rank; axis-- > 0; element *= extent[axis]) {
    view.stride[axis] = element;
  }
  return view;
}

View View::from(std::size_t axis, std::int64_t first, std::int64_t step) const {
  View view = *this;
  view.offset += first * stride[axis];
  view.stride[axis] *= step;
  return view;
}

Block Block::part(std::size_t axis, std::int64_t first, std::int64_t count,
                  std::int64_t step) const {
  Block block{extent, values.from(axis, first, step), ranks.from(axis, first, step)};
  block.extent[axis] = count;
  return block;
}

Call::Call(const Extent& extent, const Operands& operands) {
  for (std::size_t i = 0; i < operand_count; ++i) {
    memory[i] = operands[i].memory;
    offset[i] = operands[i].offset;
  }
  auto& loops = instruction.loops;
  std::size_t used = 0;
  for (std::size_t axis = tile_rank; axis-- > 0;) {
    if (extent[axis] == 1) continue;
    Loop loop{extent[axis]};
    for (std::size_t i = 0; i < operand_count; ++i) loop.step[i] = operands[i].stride[axis];
    if (used > 0 && continues(loops[used - 1], loop)) {
      loops[used - 1].count *= loop.count;
    } else {
      loops[used++] = loop;
    }
  }
  if (used > 0 && is_row(loops[0], operands)) {
    along_row = loops[0];
    instruction.length = loops[0].count;
    instruction.second_input_repeats = loops[0].step[second_input] == 0;
    std::shift_left(loops.begin(), loops.end(), 1);
    loops.back() = {};
  }
}

void run_calls(std::span<const Call> calls, const Bases& bases, Lookahead& ahead) {
  for (const Call& call : calls) {
    Pointers pointers;
    for (std::size_t i = 0; i < operand_count; ++i) {
      pointers[i] = bases[call.memory[i]] + call.offset[i];
    }
    if (call.instruction.loops[2].count == 1) {
      run_loops<1>(call, pointers, ahead);
    } else {
      run_loops<tile_rank - 1>(call, pointers, ahead);
    }
  }
}

View Program::allocate(const Extent& extent, std::int64_t element) {
  View view = View::dense(Memory::scratch, extent, element);
  view.offset = scratch_bytes;
  scratch_bytes += round_up<std::int64_t>(view.stride[0] * extent[0], Backend::alignment);
  return view;
}

std::int64_t Program::results() const {
  std::int64_t total = 0;
  for (const Call& call : calls) {
    std::int64_t count = call.instruction.length * call.instruction.results_per_lane();
    for (const Loop& loop : call.instruction.loops) count *= loop.count;
    total += count;
  }
  return total;
}

std::size_t Program::held_bytes() const {
  std::size_t bytes =
      sizeof(Program) + (setup.size() + tail.size()) * sizeof(Call) + divisors.size();
  for (const Call& call : calls) {
    bytes += sizeof(Call) + call.instruction.taps.size() * sizeof(Tap) +
             call.instruction.windows.size() * sizeof(ScanWindow);
  }
  return bytes;
}

}  // namespace tarn::pooling::cpu
