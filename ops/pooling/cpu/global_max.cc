#include "ops/pooling/cpu/global_max.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ops/pooling/plan.h"
#include "ops/reduce/cpu/kernels.h"
#include "tarn/core/backend.h"

namespace tarn::pooling::cpu {
namespace {

/// Writes each output that is wanted, given the cell of each plane's maximum.
void write_outputs(const Task& task, const std::int64_t* maxima, const KernelCall& call) {
  static_assert(std::endian::native == std::endian::little, "a rank's low bytes come first");
  const Geometry& geometry = task.geometry;
  const auto value_bytes = static_cast<std::int64_t>(size_of(geometry.dtype));
  const std::int64_t width = geometry.axes[2].in;
  const std::int64_t height = geometry.axes[1].in;
  for (std::int64_t i = 0; i < geometry.output_size(); ++i) {
    const std::int64_t cell = maxima[i];
    if (task.request == Request::write) {
      const std::int64_t source =
          (i / geometry.inner * geometry.input_cells() + cell) * geometry.inner +
          i % geometry.inner;
      std::copy_n(call.input<std::byte>(0) + source * value_bytes, value_bytes,
                  call.output<std::byte>(values_output) + i * value_bytes);
    }
    if (task.writes_indices) {
      const std::int64_t plane = geometry.channel_map.plane(i);
      call.output<std::int64_t>(indices_output)[i] =
          plane < 0 ? 0
                    : geometry.index_of(plane, cell / width / height, cell / width % height,
                                        cell % width);
    }
    if (task.writes_workspace) {
      const std::int64_t rank = geometry.input_cells() - cell;
      std::memcpy(call.output<std::byte>(workspace_output) + i * geometry.choice_bytes(), &rank,
                  static_cast<std::size_t>(geometry.choice_bytes()));
    }
  }
}

}  // namespace

bool suits_argmax(const Task& task) {
  return task.records_choices() && task.request != Request::add &&
         std::ranges::all_of(task.geometry.axes, &Axis::is_global) &&
         task.geometry.input_cells() > small_plane;
}

Kernel prepare_through_argmax(const Task& task, int threads) {
  const Geometry& geometry = task.geometry;
  const TensorType x{{geometry.outer, geometry.input_cells(), geometry.inner}, geometry.dtype};
  Kernel kernel = reduce::cpu::prepare(
      reduce::make_plan(Reduction::argmax, {&x, 1}, {geometry.outer, 1, geometry.inner},
                        DType::int64, Request::write),
      threads);
  const std::size_t maxima_offset = round_up(kernel.scratch_bytes, Backend::alignment);
  kernel.scratch_bytes =
      maxima_offset + static_cast<std::size_t>(geometry.output_size()) * sizeof(std::int64_t);
  kernel.run = [task, maxima_offset, argmax = std::move(kernel.run)](const KernelCall& call) {
    void* const maxima = call.scratch + maxima_offset;
    argmax({call.inputs, {&maxima, 1}, call.scratch});
    write_outputs(task, static_cast<const std::int64_t*>(maxima), call);
  };
  return kernel;
}

}  // namespace tarn::pooling::cpu
