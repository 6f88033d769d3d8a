#pragma once

// A tile's work as a short list of microkernel calls, written once and run for every such tile.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/pooling/cpu/micro/instruction.h"

namespace tarn::pooling::cpu {

/// The axes of every tile.
enum TileAxis : std::size_t { outer_axis, depth_axis, height_axis, width_axis, inner_axis };
inline constexpr std::size_t tile_rank = 5;
using Extent = std::array<std::int64_t, tile_rank>;

/// A pass reads its source and writes its target: x and y going forward, dy and dx going back.
enum class Memory : std::uint8_t {
  none,
  source,
  beside_source,  ///< of the source's shape: the workspace, or y for the gradient of Lp
  target,
  beside_target,  ///< of the target's shape: the workspace, or x for the gradient of Lp
  scratch,
  ranks,  ///< a twin of the scratch, which holds the rank of each value there
  divisors,
};

/// Where each Memory starts, for one tile.
class Bases {
 public:
  std::byte*& operator[](Memory memory) { return starts_[static_cast<std::size_t>(memory)]; }
  std::byte* operator[](Memory memory) const { return starts_[static_cast<std::size_t>(memory)]; }

 private:
  std::array<std::byte*, static_cast<std::size_t>(Memory::divisors) + 1> starts_{};
};

/// A strided array. Its offset and strides are in bytes.
struct View {
  Memory memory = Memory::none;
  std::int64_t offset = 0;
  Extent stride{};
  /// The stride at which a microkernel takes the elements of a row.
  std::int64_t element = 0;

  static View dense(Memory memory, const Extent& extent, std::int64_t element);
  explicit operator bool() const { return memory != Memory::none; }
  /// Starts at `first` along an axis, and takes every `step`-th element.
  View from(std::size_t axis, std::int64_t first, std::int64_t step = 1) const;
  /// The stride of an axis in elements.
  std::int64_t pitch(std::size_t axis) const { return element == 0 ? 0 : stride[axis] / element; }

  template <class T>
  T* data(const Bases& bases) const {
    return reinterpret_cast<T*>(bases[memory] + offset);
  }
};

/// Values, and what goes with each: its rank, or the choice that the forward pass recorded.
struct Block {
  Extent extent{};
  View values;
  View ranks;

  /// `count` elements along an axis, as in View::from.
  Block part(std::size_t axis, std::int64_t first, std::int64_t count, std::int64_t step = 1) const;
};

using Operands = std::array<View, operand_count>;

/// An instruction, and the memory that it works on.
struct Call {
  /// Merges the axes that follow each other in every operand, so that rows are as long as they can
  /// be.
  Call(const Extent& extent, const Operands& operands);

  Instruction instruction;
  std::array<Memory, operand_count> memory{};
  std::array<std::int64_t, operand_count> offset{};
  /// From one element of a row to the next.
  Loop along_row;
};

void run_calls(std::span<const Call> calls, const Bases& bases, Lookahead& ahead);

struct Program {
  /// Fills padding in the scratch, which then lasts for as long as a worker stays with this
  /// program.
  std::vector<Call> setup;
  std::vector<Call> calls;
  /// Zeroes the tail of one plane of the target, if the task asks for that.
  std::vector<Call> tail;

  /// After this many calls comes the step that works element by element, if the pass has one.
  std::size_t interlude_at = 0;
  Block interlude_input;
  Block interlude_output;

  std::vector<std::byte> divisors;
  std::int64_t scratch_bytes = 0;

  /// A dense array in the scratch.
  View allocate(const Extent& extent, std::int64_t element);
  /// How many results the calls have in all.
  std::int64_t results() const;
  std::size_t held_bytes() const;
};

}  // namespace tarn::pooling::cpu
