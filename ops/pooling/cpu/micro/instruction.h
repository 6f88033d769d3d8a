#pragma once

// The microkernels of pooling. They see only pointers, strides and counts: windows reach them as
// lists of offsets. The getters pick for the active instruction set.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/pooling/cpu/micro/lookahead.h"
#include "tarn/core/dtype.h"

namespace tarn::pooling::cpu {

/// In lanes of float32. It is also a cache line.
inline constexpr std::int64_t widest_vector = 16;

enum Operand : std::size_t { input, second_input, output, second_output, operand_count };

using Pointers = std::array<std::byte*, operand_count>;

struct Loop {
  std::int64_t count = 1;
  /// In bytes.
  std::array<std::int64_t, operand_count> step{};
};

/// One term of a fold.
///
/// A *rank* says which tap of its window a maximum came from: the first has the highest, and the
/// last has 1. Ranks travel in floating-point lanes beside the values, with -inf for none.
struct Tap {
  Tap() = default;
  Tap(std::int64_t first, std::int64_t second, std::int64_t tap_rank)
      : offset(first),
        second_offset(second),
        rank(static_cast<double>(tap_rank)),
        single_rank(static_cast<float>(tap_rank)),
        integer_rank(static_cast<std::int32_t>(tap_rank)) {}

  /// In elements of the input and of the second input.
  std::int64_t offset = 0;
  std::int64_t second_offset = 0;
  /// What this tap adds to a rank, in each form that an inner loop wants.
  double rank = 0;
  float single_rank = 0;
  std::int32_t integer_rank = 0;
};

/// The items that one output of a scan folds, from `begin` up to `end`. Neither ever goes back.
struct ScanWindow {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// Where the window's tap 0 would be.
  std::int64_t origin = 0;
};

enum class Combiner : std::uint8_t {
  sum,
  mean,           ///< a sum over the second input
  scaled_sum,     ///< a sum times the one value of the second input
  max,            ///< NaN wins
  first_arg_max,  ///< a max that also gives ranks, from taps in falling rank
  arg_max,        ///< a max of values that have ranks already, in the second input
  chosen_sum,     ///< a sum of the taps whose rank is the byte in the second input
};

/// One axis of a slide's plane.
struct SlideAxis {
  /// Where the first window starts, which is negative in the padding.
  std::int64_t origin = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;

  bool has_input(std::int64_t cell) const {
    return static_cast<std::uint64_t>(cell) < static_cast<std::uint64_t>(inputs);
  }
};

/// A plane of small square windows. The instruction's two loops go from plane to plane, and its
/// taps are the planes that a window has along the depth.
struct Slide {
  Combiner combiner = Combiner::sum;
  SlideAxis rows{};
  SlideAxis columns{};
  /// The elements of a cell.
  std::int64_t inner = 1;
  /// Vectors cover a row in `cells` runs of the instruction's length.
  std::int64_t cells = 1;
  /// From row to row, in elements.
  std::array<std::int64_t, operand_count> pitch{};
  /// From the divisors of one run to those of the next, and whether a run has just one.
  std::int64_t divisor_step = 0;
  bool divisors_repeat = true;
};

struct Instruction;

/// What one run of a microkernel covers: `length` contiguous elements, for so many steps of the
/// instruction's two innermost loops.
struct Batch {
  Pointers pointers;
  std::int64_t length;
  std::int64_t rows;
  std::int64_t planes;
  Lookahead& ahead;
};

using Microkernel = void (*)(const Instruction&, const Batch&);

struct Instruction {
  Microkernel run = nullptr;
  std::int64_t length = 1;
  /// Whether the second input has one value for all of `length`.
  bool second_input_repeats = false;
  /// Whether it takes its rows whole, and advances the Lookahead itself.
  bool is_indivisible = false;
  /// Whether ranks go out as bytes of the workspace.
  bool stores_choices = false;
  /// Innermost first.
  std::array<Loop, 5> loops{};
  /// For a scan: the step from item to item, and then that from output to output.
  std::vector<Tap> taps;
  std::vector<ScanWindow> windows;
  Slide slide;
  /// The value of a fill, or its bits for a 16-bit float. Also the exponent of Lp.
  double scalar = 0;

  /// How many results it has for each element of a row.
  std::int64_t results_per_lane() const {
    return std::max({std::int64_t{1}, std::ssize(windows), slide.cells * slide.rows.outputs});
  }
};

// `lane` is float32 or float64, or any narrower element type for `max` and for what only moves
// data.

/// Each output is the reduction of its taps, of which there is at least one.
Microkernel fold_kernel(Combiner combiner, DType lane, const Instruction& instruction);
/// The same from narrower elements into float32: `sum`, and for the 16-bit types `first_arg_max`.
Microkernel widening_fold_kernel(Combiner combiner, DType element, const Instruction& instruction);
/// Folds `windows` with three steps an item, however wide they are. For `sum`, `max` and `arg_max`.
Microkernel scan_kernel(Combiner combiner, DType lane, const Instruction& instruction);

/// A fold whose input rows are groups of `size` (2 to 4) neighbours, each of which makes one
/// output. It takes neither float64 nor `arg_max`, and a mean's divisor must not vary along a row.
Microkernel fold_groups_kernel(Combiner combiner, DType lane, std::int64_t size,
                               const Instruction& instruction);
/// The gradient of that, in float32: each sum goes to a group of outputs, in falling rank.
Microkernel spread_groups_kernel(Combiner combiner, std::int64_t size,
                                 const Instruction& instruction);

/// The gradient, in float32, of windows that do not overlap. The taps are offsets in the output.
Microkernel spread_windows_kernel(Combiner combiner, const Instruction& instruction);

struct SlideWindow {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  bool has_channels = false;
  /// Whether it has several taps along the depth.
  bool is_deep = false;
};

/// How many elements outside a row a slide may address.
inline constexpr std::int64_t slide_margin = 4 * widest_vector;

/// For float32, or null if there is none for such windows. Ranks are bytes of the workspace.
Microkernel slide_kernel(Combiner combiner, const SlideWindow& window);
/// The gradient of that. It reads choices even in the margins.
Microkernel slide_back_kernel(Combiner combiner, const SlideWindow& window);

enum class Move : std::uint8_t {
  stream,        ///< copies past the caches
  fill,          ///< with `scalar`
  splat,         ///< one input over all of `length`
  deinterleave,  ///< deals the input out to the taps' offsets in the output
  interleave,    ///< takes turns among the taps' offsets in the input
  transpose,     ///< `loops[0].count` rows of `length`; its steps are the two pitches
};
/// Only gradients are splatted and interleaved, so those two take floating-point lanes alone.
Microkernel move_kernel(Move move, DType lane, const Instruction& instruction);

enum class Conversion : std::uint8_t { widen, narrow, narrow_and_add };
Microkernel conversion_kernel(Conversion conversion, DType lane, DType element,
                              const Instruction& instruction);

/// Writes ranks to the workspace, as unsigned integers of 1, 2, 4 or 8 bytes, with 0 for none.
Microkernel rank_store_kernel(DType lane, int bytes, const Instruction& instruction);

/// The element-wise steps around the sum that Lp pooling is. They give NaN where the plain formula
/// would leave the lanes' range, and `root` and `gradient` then set their second output to 1.
enum class LpStep : std::uint8_t {
  power,     ///< |x|^p
  root,      ///< sum^(1/p)
  weight,    ///< dy / y^(p-1), with y as the second input
  gradient,  ///< weights * sign(x) |x|^(p-1), with x as the second input
};
/// `is_signed_cube` selects the form without the absolute value, which differs only for p = 3.
Microkernel lp_kernel(LpStep step, DType lane, bool is_signed_cube);

/// The instruction set that the getters pick for.
std::string microkernel_target();

}  // namespace tarn::pooling::cpu
