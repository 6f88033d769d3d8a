// Unpooling on a GPU. Each value first claims its element of the output with its logical rank. The
// highest claim stays whatever the order of the threads, and then only that value moves.

#include "core/cuda/divider.h"
#include "core/cuda/launch.h"
#include "graph/cuda/failure.h"
#include "ops/add_request.h"
#include "ops/cuda/families.h"
#include "ops/unpooling/plan.h"

namespace tarn::gpu {
namespace {

using namespace unpooling;

struct Claim {
  /// Negative for a value that goes nowhere.
  std::int64_t target = -1;
  /// From 1, because 0 is an element that no value has claimed.
  std::int64_t rank = 0;
};

struct Claimants {
  Geometry geometry;
  Divider<std::int64_t> by_inner;
  Divider<std::int64_t> by_cells;
  const std::int64_t* indices;
  FailureReport report;

  __device__ Claim claim_of(std::int64_t value) const {
    const auto [row, lane] = by_inner.divide(value);
    const auto [outer, cell] = by_cells.divide(row);
    const std::int64_t plane = geometry.plane(outer * geometry.inner + lane);
    const std::int64_t index = indices[value];
    if (plane < 0 || index == no_index) return {};
    if (!geometry.is_in_range(index)) {
      report.fail(index);
      return {};
    }
    const std::int64_t own_cell = index - plane * geometry.out_cells;
    const bool is_in_own_plane = own_cell >= 0 && own_cell < geometry.out_cells;
    return {is_in_own_plane ? (outer * geometry.out_cells + own_cell) * geometry.inner + lane
                            : geometry.target(index),
            plane * geometry.in_cells + cell + 1};
  }
};

template <class Rank>
__global__ void stake_claims(const Claimants claimants, Rank* owners) {
  for (auto value = grid_thread(); value < claimants.geometry.input_size();
       value += grid_threads()) {
    const Claim claim = claimants.claim_of(value);
    if (claim.target >= 0) atomicMax(&owners[claim.target], static_cast<Rank>(claim.rank));
  }
}

template <class Word, class Rank>
__global__ void move_owners(const Claimants claimants, const Rank* owners, Direction direction,
                            const Word* from, Word* to) {
  for (auto value = grid_thread(); value < claimants.geometry.input_size();
       value += grid_threads()) {
    const Claim claim = claimants.claim_of(value);
    const bool owns = claim.target >= 0 && owners[claim.target] == static_cast<Rank>(claim.rank);
    if (direction == Direction::backward) {
      to[value] = owns ? from[claim.target] : 0;
    } else if (owns) {
      to[claim.target] = from[value];
    }
  }
}

template <class Word, class Rank>
Kernel prepare_typed(const Geometry& geometry, Direction direction) {
  const auto elements = static_cast<std::size_t>(geometry.output_size());
  const Divider<std::int64_t> by_inner(geometry.inner);
  const Divider<std::int64_t> by_cells(geometry.in_cells);
  const auto run = [=](const KernelCall& call) {
    const auto zero = [&](void* data, std::size_t bytes) {
      check(cudaMemsetAsync(data, 0, bytes, static_cast<cudaStream_t>(call.stream)),
            "clear memory");
    };
    const Claimants claimants{geometry, by_inner, by_cells, call.input<std::int64_t>(indices_input),
                              FailureReport(call)};
    const LaunchShape shape = threads_for_each(geometry.input_size());
    Rank* const owners = reinterpret_cast<Rank*>(call.scratch);
    zero(owners, elements * sizeof(Rank));
    launch(stake_claims<Rank>, shape, call.stream, claimants, owners);
    if (direction == Direction::forward) zero(call.outputs[0], elements * sizeof(Word));
    launch(move_owners<Word, Rank>, shape, call.stream, claimants, owners, direction,
           call.input<Word>(data_input), call.output<Word>(0));
  };
  return {.run = run,
          .name = "claims",
          .scratch_bytes = elements * sizeof(Rank),
          .explain_failure = explain_bad_index(geometry)};
}

template <class Word>
Kernel prepare_for_word(const Geometry& geometry, Direction direction) {
  return geometry.input_size() <= std::numeric_limits<unsigned>::max()
             ? prepare_typed<Word, unsigned>(geometry, direction)
             : prepare_typed<Word, unsigned long long>(geometry, direction);
}

PrepareFunction prepare(Direction direction) {
  return adding_through_scratch([direction](const KernelSpec& spec) {
    const Geometry geometry = make_geometry(spec, direction);
    switch (size_of(spec.outputs[0].dtype)) {
      case 1: return prepare_for_word<std::uint8_t>(geometry, direction);
      case 2: return prepare_for_word<std::uint16_t>(geometry, direction);
      case 4: return prepare_for_word<std::uint32_t>(geometry, direction);
      default: return prepare_for_word<std::uint64_t>(geometry, direction);
    }
  });
}

}  // namespace

void register_unpooling(Registry& registry) {
  registry.at("MaxUnpool").set<FCompute<Gpu>>(prepare(Direction::forward));
  registry.at("MaxUnpoolBackward").set<FCompute<Gpu>>(prepare(Direction::backward));
}

}  // namespace tarn::gpu
