// The two kernels that need to know which (n, c) an element belongs to.

#include "core/cuda/divider.h"
#include "core/cuda/launch.h"
#include "ops/pooling/cuda/passes.h"

namespace tarn::pooling::gpu {
namespace {

using namespace tarn::gpu;

/// Gives each thread several cells of one plane, because finding the plane takes divisions.
class PlaneWalk {
 public:
  PlaneWalk(const Geometry& geometry, std::int64_t cells, std::int64_t cells_per_thread)
      : map_(geometry.channel_map),
        cells_(cells),
        inner_(geometry.inner),
        slices_(ceil_div(cells, cells_per_thread)),
        threads_(geometry.outer * slices_.divisor() * geometry.inner) {}

  LaunchShape shape() const { return threads_for_each(threads_); }

  /// Calls `visit(plane, cell, offset)`. The plane is -1 in a tail.
  template <bool TailsOnly, class Visit>
  __device__ void run(const Visit& visit) const {
    for (auto thread = grid_thread(); thread < threads_; thread += grid_threads()) {
      const auto [row, inner] = inner_.divide(thread);
      const auto [outer, slice] = slices_.divide(row);
      const std::int64_t plane = map_.plane(outer * inner_.divisor() + inner);
      if (TailsOnly && plane >= 0) continue;
#pragma unroll 1
      for (std::int64_t cell = slice; cell < cells_; cell += slices_.divisor()) {
        visit(plane, cell, (outer * cells_ + cell) * inner_.divisor() + inner);
      }
    }
  }

 private:
  ChannelMap map_;
  std::int64_t cells_;
  Divider<std::int64_t> inner_;
  Divider<std::int64_t> slices_;
  std::int64_t threads_;
};

__global__ void clear_tails(PlaneWalk walk, std::uint8_t* tensor, int element_bytes) {
  walk.run<true>([&](std::int64_t, std::int64_t, std::int64_t offset) {
    for (int i = 0; i < element_bytes; ++i) tensor[offset * element_bytes + i] = 0;
  });
}

struct IndexPlan {
  Geometry geometry;
  Divider<std::int64_t> outputs[3];
  Divider<std::int64_t> kernels[3];
  Divider<std::int64_t> dilations[3];

  /// -1 for an empty window.
  __device__ std::int64_t index(std::int64_t plane, std::int64_t cell, std::int64_t choice) const {
    std::int64_t chosen[3];
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = geometry.axes[i];
      const auto [other_cells, output] = outputs[i].divide(cell);
      const auto [other_digits, digit] = kernels[i].divide(choice);
      const auto span = span_of<Direction::forward>(axis, axis.dilation, output);
      if (span.count == 0) return -1;
      const std::int64_t tap =
          digit - kernels[i].divide(dilations[i].quotient(span.first)).remainder;
      chosen[i] = span.first + (tap < 0 ? tap + axis.kernel : tap) * axis.dilation;
      cell = other_cells;
      choice = other_digits;
    }
    return geometry.index_of(plane, chosen[0], chosen[1], chosen[2]);
  }
};

__global__ void write_indices(PlaneWalk walk, const __grid_constant__ IndexPlan plan,
                              Choices choices, std::int64_t* indices) {
  walk.run<false>([&](std::int64_t plane, std::int64_t cell, std::int64_t offset) {
    std::int64_t choice = 0;
    for (int byte = 0; byte < choices.bytes; ++byte) {
      choice |= std::int64_t{choices.plane(byte)[offset]} << (8 * byte);
    }
    indices[offset] = plane < 0 ? 0 : plan.index(plane, cell, choice);
  });
}

}  // namespace

void launch_indices(const Geometry& geometry, const Choices& choices, std::int64_t* indices,
                    Stream stream) {
  IndexPlan plan{geometry, {}, {}, {}};
  for (int i = 0; i < 3; ++i) {
    plan.outputs[i] = Divider<std::int64_t>(geometry.axes[i].out);
    plan.kernels[i] = Divider<std::int64_t>(geometry.axes[i].kernel);
    plan.dilations[i] = Divider<std::int64_t>(geometry.axes[i].dilation);
  }
  const PlaneWalk walk(geometry, geometry.output_cells(), 8);
  launch(write_indices, walk.shape(), stream, walk, plan, choices, indices);
}

void launch_clear_tails(const Geometry& geometry, std::int64_t cells, void* tensor, Stream stream) {
  const PlaneWalk walk(geometry, cells, 32);
  launch(clear_tails, walk.shape(), stream, walk, static_cast<std::uint8_t*>(tensor),
         static_cast<int>(size_of(geometry.dtype)));
}

}  // namespace tarn::pooling::gpu
