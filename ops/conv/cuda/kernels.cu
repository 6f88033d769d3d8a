#include "core/cuda/collective.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "ops/conv/cuda/kernels.h"
#include "ops/floating.h"

namespace tarn::gpu {
namespace {

using conv_plan::Pass;
using conv_plan::Plan;
using Index = std::int64_t;
using pooling::Axis;

/// A position in a tensor of [plane, depth, height, width].
struct Point {
  Index plane, d, h, w;
};

__device__ Point point_at(Index index, Index depth, Index height, Index width) {
  const Index line = index / width;
  const Index sheet = line / height;
  return {sheet / depth, sheet % depth, line % height, index % width};
}

__device__ Point point_at(Index index, const Plan& plan, Index Axis::* size) {
  return point_at(index, plan.axes[0].*size, plan.axes[1].*size, plan.axes[2].*size);
}

/// The input cell that a tap of an output reads, or -1 if that is padding.
__device__ Index cell_under(const Axis& axis, Index output, Index tap) {
  const Index cell = output * axis.stride - axis.pad_begin + tap * axis.dilation;
  return cell >= 0 && cell < axis.kept() ? cell : -1;
}

/// The output whose tap reads an input cell, or -1 if there is none.
__device__ Index output_over(const Axis& axis, Index cell, Index tap) {
  const Index start = cell + axis.pad_begin - tap * axis.dilation;
  if (cell >= axis.kept() || start < 0 || start % axis.stride != 0) return -1;
  return start / axis.stride < axis.out ? start / axis.stride : -1;
}

/// Calls `visit(tap, place)` for each tap that `follow` leads from `from` to a place in a plane
/// whose sizes are `size`.
template <Index (*follow)(const Axis&, Index, Index), class Visit>
__device__ void for_each_tap(const Plan& plan, const Point& from, Index Axis::* size,
                             const Visit& visit) {
  const Axis& depth = plan.axes[0];
  const Axis& height = plan.axes[1];
  const Axis& width = plan.axes[2];
  for (Index kd = 0; kd < depth.kernel; ++kd) {
    const Index d = follow(depth, from.d, kd);
    for (Index kh = 0; d >= 0 && kh < height.kernel; ++kh) {
      const Index h = follow(height, from.h, kh);
      for (Index kw = 0; h >= 0 && kw < width.kernel; ++kw) {
        const Index w = follow(width, from.w, kw);
        if (w < 0) continue;
        visit((kd * height.kernel + kh) * width.kernel + kw,
              (d * height.*size + h) * width.*size + w);
      }
    }
  }
}

template <class T>
__device__ void store(T& to, Compute<T> value, bool add) {
  to = narrow<T>(add ? widen(to) + value : value);
}

template <class T>
__global__ void forward(Plan plan, const T* x, const T* weights, const T* bias, T* y, Index count,
                        bool add) {
  for (Index i = grid_thread(); i < count; i += grid_threads()) {
    const Point out = point_at(i, plan, &Axis::out);
    const Index filter = out.plane % (plan.groups * plan.out_channels);
    const T* const image =
        x + out.plane / plan.out_channels * plan.in_channels * plan.input_cells();
    const T* const patch = weights + filter * plan.patch_size();
    Compute<T> sum = 0;
    for_each_tap<cell_under>(plan, out, &Axis::in, [&](Index tap, Index cell) {
      for (Index c = 0; c < plan.in_channels; ++c) {
        sum += widen(image[c * plan.input_cells() + cell]) * widen(patch[c * plan.taps() + tap]);
      }
    });
    store(y[i], bias != nullptr ? sum + widen(bias[filter]) : sum, add);
  }
}

template <class T>
__global__ void input_gradient(Plan plan, const T* dy, const T* weights, T* dx, Index count,
                               bool add) {
  for (Index i = grid_thread(); i < count; i += grid_threads()) {
    const Point in = point_at(i, plan, &Axis::in);
    const Index slice = in.plane / plan.in_channels;
    const T* const maps = dy + slice * plan.out_channels * plan.output_cells();
    const T* const taps = weights + slice % plan.groups * plan.out_channels * plan.patch_size() +
                          in.plane % plan.in_channels * plan.taps();
    Compute<T> sum = 0;
    for_each_tap<output_over>(plan, in, &Axis::out, [&](Index tap, Index cell) {
      for (Index m = 0; m < plan.out_channels; ++m) {
        sum +=
            widen(maps[m * plan.output_cells() + cell]) * widen(taps[m * plan.patch_size() + tap]);
      }
    });
    store(dx[i], sum, add);
  }
}

/// A block for each weight.
template <class T>
__global__ void weight_gradient(Plan plan, const T* dy, const T* x, T* dweights, Index count,
                                bool add) {
  for (Index i = blockIdx.x; i < count; i += gridDim.x) {
    const Point tap = point_at(i, plan, &Axis::kernel);
    const Index filter = tap.plane / plan.in_channels;
    const Index channel =
        filter / plan.out_channels * plan.in_channels + tap.plane % plan.in_channels;
    Compute<T> sum = 0;
    for (Index j = threadIdx.x; j < plan.batch * plan.output_cells(); j += blockDim.x) {
      const Point out = point_at(j, plan, &Axis::out);
      const Index d = cell_under(plan.axes[0], out.d, tap.d);
      const Index h = cell_under(plan.axes[1], out.h, tap.h);
      const Index w = cell_under(plan.axes[2], out.w, tap.w);
      if (d < 0 || h < 0 || w < 0) continue;
      const Index x_plane = out.plane * plan.groups * plan.in_channels + channel;
      const Index dy_plane = out.plane * plan.groups * plan.out_channels + filter;
      sum +=
          widen(dy[(dy_plane - out.plane) * plan.output_cells() + j]) *
          widen(x[((x_plane * plan.axes[0].in + d) * plan.axes[1].in + h) * plan.axes[2].in + w]);
    }
    sum = reduce_in_block(sum, [](Compute<T> a, Compute<T> b) { return a + b; });
    if (threadIdx.x == 0) store(dweights[i], sum, add);
  }
}

template <class T>
__global__ void spread(const T* bias, T* y, Index channels, Index cells, Index count, bool add) {
  for (Index i = grid_thread(); i < count; i += grid_threads()) {
    store(y[i], widen(bias[i / cells % channels]), add);
  }
}

__device__ Index source_of(const AxisMove& axis, Index cell) {
  return cell + axis.shift < axis.end ? cell + axis.shift : -1;
}

template <class T>
__global__ void move_cells(PlaneMove move, const T* source, T* destination, Index count) {
  const AxisMove* const axes = move.axes;
  for (Index i = grid_thread(); i < count; i += grid_threads()) {
    const Point to =
        point_at(i, axes[0].destination_size, axes[1].destination_size, axes[2].destination_size);
    const Index d = source_of(axes[0], to.d);
    const Index h = source_of(axes[1], to.h);
    const Index w = source_of(axes[2], to.w);
    const Index line = (to.plane * axes[0].source_size + d) * axes[1].source_size + h;
    const bool is_inside = d >= 0 && h >= 0 && w >= 0;
    store(destination[i], is_inside ? widen(source[line * axes[2].source_size + w]) : 0, move.add);
  }
}

template <class T>
Kernel prepare_direct(Pass pass, const Plan& plan, const KernelSpec& spec) {
  constexpr int threads_per_weight = 64;
  const Index count = spec.outputs[0].size();
  const bool add = spec.requests[0] == Request::add;
  const auto run = [=](const KernelCall& call) {
    T* const result = call.output<T>(0);
    if (pass == Pass::forward) {
      const T* const bias = call.inputs.size() > 2 ? call.input<T>(2) : nullptr;
      launch(forward<T>, threads_for_each(count), call.stream, plan, call.input<T>(0),
             call.input<T>(1), bias, result, count, add);
    } else if (pass == Pass::input_gradient) {
      launch(input_gradient<T>, threads_for_each(count), call.stream, plan, call.input<T>(0),
             call.input<T>(2), result, count, add);
    } else {
      launch(weight_gradient<T>, threads_for_each(count * threads_per_weight, threads_per_weight),
             call.stream, plan, call.input<T>(0), call.input<T>(1), result, count, add);
    }
  };
  return {.run = run, .name = "direct"};
}

}  // namespace

Kernel prepare_direct_conv(Pass pass, const Plan& plan, const KernelSpec& spec) {
  return visit_floating(plan.dtype, [&](auto type) {
    return prepare_direct<typename decltype(type)::type>(pass, plan, spec);
  });
}

void spread_bias(const Plan& plan, const void* bias, void* y, bool add, Stream stream) {
  const Index channels = plan.groups * plan.out_channels;
  const Index count = plan.batch * channels * plan.output_cells();
  visit_floating(plan.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    launch(spread<T>, threads_for_each(count), stream, static_cast<const T*>(bias),
           static_cast<T*>(y), channels, plan.channels_last ? 1 : plan.output_cells(), count, add);
  });
}

void move_planes(const PlaneMove& move, const void* source, void* destination, Stream stream) {
  Index count = move.planes;
  for (const AxisMove& axis : move.axes) count *= axis.destination_size;
  visit_floating(move.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    launch(move_cells<T>, threads_for_each(count), stream, move, static_cast<const T*>(source),
           static_cast<T*>(destination), count);
  });
}

}  // namespace tarn::gpu
