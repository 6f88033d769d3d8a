// FCompute<Gpu> of "Pooling", "PoolingBackward" and "MaxPoolingBackward".

#include <optional>
#include <string>

#include "core/cuda/launch.h"
#include "core/fail.h"
#include "ops/cuda/families.h"
#include "ops/pooling/cuda/passes.h"
#include "ops/pooling/global.h"
#include "ops/pooling/plan.h"
#include "ops/reduce/cuda/kernels.h"
#include "tarn/graph/kernel.h"

namespace tarn::pooling::gpu {
namespace {

Choices choices_at(const Geometry& geometry, const void* data) {
  return {static_cast<std::uint8_t*>(const_cast<void*>(data)), geometry.output_size(),
          geometry.choice_bytes()};
}

/// One direction of one pooling, on the kernel that suits it.
class Pass {
 public:
  Pass(const Geometry& geometry, const Variant& variant, Request request, Device device)
      : geometry_(geometry),
        variant_(variant),
        fixed_divisor_(
            geometry.type == PoolType::avg ? static_cast<double>(geometry.common_divisor()) : 1) {
    if (variant.launch_strips != nullptr && request != Request::add) {
      const Direction direction = variant.footprint.direction;
      aligned_strips_ = plan_strips(geometry, direction, /*is_aligned=*/true);
      strips_ = plan_strips(geometry, direction, /*is_aligned=*/false);
    }
    if (aligned_strips_ && strips_) return;
    tiling_ = plan_tiles(geometry, variant.footprint, tarn::gpu::multiprocessor_count(device));
  }

  /// Of the kernel for aligned tensors.
  std::string name() const {
    if (aligned_strips_) {
      return fmt::format("strips of {}", strip_shapes[aligned_strips_->shape_index].targets);
    }
    if (!tiling_) return "direct";
    const auto& box = tiling_->target.box;
    return fmt::format("tiles of {}x{}x{}x{}x{}", box[0].divisor(), box[1].divisor(),
                       box[2].divisor(), box[3].divisor(), box[4].divisor());
  }

  void run(Operands operands, Stream stream) const {
    operands.fixed_divisor = fixed_divisor_;
    operands.p = geometry_.p;
    operands.has_signed_cubes = geometry_.has_signed_cubes;
    if (const auto& strips = operands.are_aligned() ? aligned_strips_ : strips_) {
      variant_.launch_strips(*strips, operands, stream);
    } else if (tiling_) {
      variant_.launch_tiled(*tiling_, operands, stream);
    } else {
      variant_.launch_direct(geometry_, operands, stream);
    }
    if (!geometry_.has_tail() || operands.target == nullptr) return;
    const bool is_forward = variant_.footprint.direction == Direction::forward;
    launch_clear_tails(geometry_, is_forward ? geometry_.output_cells() : geometry_.input_cells(),
                       operands.target, stream);
  }

 private:
  Geometry geometry_;
  Variant variant_;
  std::optional<StripPlan> aligned_strips_;
  std::optional<StripPlan> strips_;
  std::optional<Tiling> tiling_;
  double fixed_divisor_;
};

Kernel prepare_forward(const KernelSpec& spec) {
  const Geometry geometry = make_geometry(spec.options<PoolOptions>(), spec.inputs[0]);
  const Request values = spec.requests[values_output];
  const bool indices = is_written(spec, indices_output);
  const bool workspace = is_written(spec, workspace_output);
  // Unlike a tile, the reduce engine can split a large plane among blocks.
  constexpr std::int64_t large_plane = 256;
  if (!indices && !workspace && !geometry.has_tail() && geometry.input_cells() >= large_plane) {
    if (const auto plan = as_reduction(geometry, values)) return reduce::gpu::prepare(*plan);
  }
  const Pass pass(geometry, forward_variant(geometry, indices || workspace), values, spec.device);
  const auto run = [=](const KernelCall& call) {
    const Choices choices = choices_at(geometry, workspace ? call.outputs[workspace_output]
                                                 : indices ? call.scratch
                                                           : nullptr);
    pass.run({.source = call.inputs[0],
              .target = values == Request::null ? nullptr : call.outputs[values_output],
              .add = values == Request::add,
              .choices = choices},
             call.stream);
    if (!indices) return;
    launch_indices(geometry, choices, call.output<std::int64_t>(indices_output), call.stream);
  };
  return {run, pass.name(), indices && !workspace ? geometry.workspace_bytes() : 0};
}

Kernel prepare_gradient(const KernelSpec& spec, bool has_workspace) {
  const Geometry geometry = make_geometry(spec.options<PoolOptions>(), spec.inputs[x_input]);
  const bool add = spec.requests[0] == Request::add;
  const Pass pass(geometry, backward_variant(geometry), spec.requests[0], spec.device);
  // Without a workspace, `max` makes its choices again.
  std::optional<Pass> chooser;
  if (geometry.type == PoolType::max && !has_workspace) {
    chooser.emplace(geometry, forward_variant(geometry, /*records_choices=*/true), Request::write,
                    spec.device);
  }
  const auto run = [=](const KernelCall& call) {
    Operands operands{.source = call.inputs[dy_input], .target = call.outputs[0], .add = add};
    if (has_workspace) {
      operands.choices = choices_at(geometry, call.inputs[saved_input]);
    } else if (chooser) {
      operands.choices = choices_at(geometry, call.scratch);
      chooser->run({.source = call.inputs[x_input], .choices = operands.choices}, call.stream);
    } else if (geometry.type == PoolType::lp) {
      operands.x = call.inputs[x_input];
      operands.y = call.inputs[saved_input];
    }
    pass.run(operands, call.stream);
  };
  return {run, pass.name(), chooser ? geometry.workspace_bytes() : 0};
}

}  // namespace
}  // namespace tarn::pooling::gpu

void tarn::gpu::register_pooling(Registry& registry) {
  using pooling::gpu::prepare_gradient;
  registry.at("Pooling").set<FCompute<Gpu>>(pooling::gpu::prepare_forward);
  registry.at("PoolingBackward").set<FCompute<Gpu>>([](const KernelSpec& spec) {
    return prepare_gradient(spec, /*has_workspace=*/false);
  });
  registry.at("MaxPoolingBackward").set<FCompute<Gpu>>([](const KernelSpec& spec) {
    return prepare_gradient(spec, /*has_workspace=*/true);
  });
}
