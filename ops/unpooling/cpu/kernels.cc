// Indices from a pooling stay in their own plane, so threads can take whole planes and meet
// duplicates in order. If any index turns out not to, one thread does it all again.

#include "ops/unpooling/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "core/parallel.h"

namespace tarn::unpooling::cpu {
namespace {

constexpr std::int64_t most_lanes = 256;

/// What a run does with each pair of a value and its element of the output. It meets the pairs of
/// an element in logical order forward, where the last write stays, and in reverse order backward,
/// where the first takes the gradient.
template <class Word, Direction Way>
struct Transfer {
  static constexpr bool is_forward = Way == Direction::forward;

  const std::int64_t* indices;
  const Word* from;
  Word* to;
  /// Backward: for each element of the output, whether its gradient has been given away.
  bool* taken;

  static std::int64_t nth(std::int64_t i, std::int64_t count) {
    return is_forward ? i : count - 1 - i;
  }

  /// Comes before the pairs of these elements of the output.
  void clear(std::int64_t first, std::int64_t count) const {
    if constexpr (is_forward) {
      std::fill_n(to + first, count, 0);
    } else {
      std::fill_n(taken + first, count, false);
    }
  }
  void pair(std::int64_t value, std::int64_t target) const {
    if constexpr (is_forward) {
      to[target] = from[value];
    } else {
      to[value] = from[target] * Word{!taken[target]};
      taken[target] = true;
    }
  }
  void skip(std::int64_t value) const {
    if constexpr (!is_forward) to[value] = 0;
  }
};

/// Does `lanes` neighbouring planes. Returns false if an index is not in its own.
template <bool IsOnePlane, class Transfer>
bool transfer_within_planes(const Geometry& geometry, const Transfer transfer, std::int64_t outer,
                            std::int64_t first_lane, std::int64_t lane_count) {
  const std::int64_t inner = IsOnePlane ? 1 : geometry.inner;
  const std::int64_t lanes = IsOnePlane ? 1 : lane_count;
  const std::int64_t in_cells = geometry.in_cells;
  const std::int64_t out_cells = geometry.out_cells;
  const std::int64_t values = outer * in_cells * inner + first_lane;
  const std::int64_t targets = outer * out_cells * inner + first_lane;

  // Negative in a tail.
  std::array<std::int64_t, IsOnePlane ? 1 : most_lanes> first_index;
  for (std::int64_t lane = 0; lane < lanes; ++lane) {
    first_index[lane] = geometry.plane(outer * inner + first_lane + lane) * out_cells;
  }
  if (lanes == inner) {
    transfer.clear(targets, out_cells * inner);
  } else {
    for (std::int64_t cell = 0; cell < out_cells; ++cell)
      transfer.clear(targets + cell * inner, lanes);
  }

  for (std::int64_t i = 0; i < in_cells; ++i) {
    for (std::int64_t j = 0; j < lanes; ++j) {
      const std::int64_t lane = Transfer::nth(j, lanes);
      const std::int64_t value = values + Transfer::nth(i, in_cells) * inner + lane;
      const std::int64_t index = transfer.indices[value];
      const std::int64_t first = first_index[lane];
      if (first < 0 || index == no_index) {
        transfer.skip(value);
      } else if (index >= first && index < first + out_cells) {
        transfer.pair(value, targets + (index - first) * inner + lane);
      } else {
        return false;
      }
    }
  }
  return true;
}

template <class Transfer>
void transfer_across_planes(const Geometry& geometry, const Transfer transfer,
                            const KernelCall& call) {
  transfer.clear(0, geometry.output_size());
  // This reaches the tails, which the loop does not.
  for (std::int64_t value = 0; value < geometry.input_size(); ++value) transfer.skip(value);
  const std::int64_t planes = geometry.plane_count();
  for (std::int64_t i = 0; i < planes; ++i) {
    const std::int64_t start = geometry.start_of(Transfer::nth(i, planes), geometry.in_cells);
    for (std::int64_t j = 0; j < geometry.in_cells; ++j) {
      const std::int64_t value = start + Transfer::nth(j, geometry.in_cells) * geometry.inner;
      const std::int64_t index = transfer.indices[value];
      if (index == no_index) continue;
      if (!geometry.is_in_range(index)) return call.fail(index);
      transfer.pair(value, geometry.target(index));
    }
  }
}

/// As many lanes as keep all threads busy, but no fewer than a cache line of bytes.
std::int64_t lanes_per_task(const Geometry& geometry, int threads) {
  std::int64_t lanes = most_lanes;
  while (lanes > 64 && geometry.outer * ceil_div(geometry.inner, lanes) < threads) lanes /= 2;
  return lanes;
}

template <class Word, Direction Way>
void run(const Geometry& geometry, int threads, const KernelCall& call) {
  const Transfer<Word, Way> transfer{call.input<std::int64_t>(indices_input),
                                     call.input<Word>(data_input), call.output<Word>(0),
                                     reinterpret_cast<bool*>(call.scratch)};
  const std::int64_t lanes = lanes_per_task(geometry, threads);
  const std::int64_t groups = ceil_div(geometry.inner, lanes);
  const auto do_task = [&](std::int64_t task) {
    if (geometry.inner == 1) return transfer_within_planes<true>(geometry, transfer, task, 0, 1);
    const std::int64_t first_lane = task % groups * lanes;
    return transfer_within_planes<false>(geometry, transfer, task / groups, first_lane,
                                         std::min(lanes, geometry.inner - first_lane));
  };
  std::atomic<bool> crosses_planes = false;
  parallel_for(geometry.outer * groups, threads, [&](std::int64_t task, std::int64_t end, int) {
    while (task < end && do_task(task)) ++task;
    if (task < end) crosses_planes = true;
  });
  if (crosses_planes) transfer_across_planes(geometry, transfer, call);
}

template <Direction Way>
auto* run_for(DType dtype) {
  constexpr std::array by_size{run<std::uint8_t, Way>, run<std::uint16_t, Way>,
                               run<std::uint32_t, Way>, run<std::uint64_t, Way>};
  return by_size[std::countr_zero(size_of(dtype))];
}

}  // namespace

Kernel prepare(const KernelSpec& spec, Direction direction) {
  const Geometry geometry = make_geometry(spec, direction);
  const DType dtype = spec.outputs[0].dtype;
  const bool is_forward = direction == Direction::forward;
  auto* const typed =
      is_forward ? run_for<Direction::forward>(dtype) : run_for<Direction::backward>(dtype);
  const auto bytes = spec.inputs[data_input].bytes() + spec.inputs[indices_input].bytes() +
                     spec.outputs[0].bytes();
  const int threads = threads_for(static_cast<std::int64_t>(bytes), spec.threads);
  return {.run = [=](const KernelCall& call) { typed(geometry, threads, call); },
          .name = is_forward ? "scatter" : "gather",
          .scratch_bytes = is_forward ? 0 : static_cast<std::size_t>(geometry.output_size()),
          .explain_failure = explain_bad_index(geometry)};
}

}  // namespace tarn::unpooling::cpu
