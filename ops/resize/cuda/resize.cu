// All resized axes but the last are joined into one, so the tensor is [slices, rows, columns,
// inner]. A thread gathers one place: a pack along `inner`, or else one element in each of several
// slices, which share its taps.

#include <cmath>
#include <memory>

#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/add_request.h"
#include "ops/cuda/families.h"
#include "ops/resize/plan.h"

namespace tarn::resizing::gpu {
namespace {

using namespace tarn::gpu;

struct DeviceTaps {
  const std::int32_t* starts;
  const std::int32_t* sources;
  const void* weights;
};

/// Sizes count packs.
struct Geometry {
  DeviceTaps rows;
  DeviceTaps columns;
  Divider<std::int64_t> by_inner;
  Divider<std::int64_t> by_columns;
  Divider<std::int64_t> by_output_slice;
  std::int64_t input_row;
  std::int64_t input_slice;
  std::int64_t slices;
  std::int64_t threads;
  std::uint64_t fill;
};

template <int Lanes>
constexpr int slices_of = Lanes == 1 ? 4 : 1;

/// A thread's work. Its offsets count packs.
struct Place {
  std::int64_t from;
  std::int64_t to;
  std::int64_t slices_left;
  int first_row_tap;
  int row_taps_end;
  int first_column_tap;
  int column_taps_end;

  __device__ Place(const Geometry& g, std::int64_t thread, int thread_slices) {
    const auto [group, offset] = g.by_output_slice.divide(thread);
    const auto [cell, inner] = g.by_inner.divide(offset);
    const auto [row, column] = g.by_columns.divide(cell);
    const std::int64_t slice = group * thread_slices;
    from = slice * g.input_slice + inner;
    to = slice * g.by_output_slice.divisor() + offset;
    slices_left = g.slices - slice;
    first_row_tap = g.rows.starts[row];
    row_taps_end = g.rows.starts[row + 1];
    first_column_tap = g.columns.starts[column];
    column_taps_end = g.columns.starts[column + 1];
  }

  __device__ bool has_taps() const {
    return first_row_tap < row_taps_end && first_column_tap < column_taps_end;
  }
  __device__ std::int64_t source(const Geometry& g, int row_tap, int column_tap) const {
    return from + g.rows.sources[row_tap] * g.input_row +
           g.columns.sources[column_tap] * g.by_inner.divisor();
  }
};

template <class T, int Lanes>
__device__ Pack<T, Lanes> fill_of(const Geometry& geometry) {
  Pack<T, Lanes> pack;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    pack[lane] = bits_as<Pack<T, sizeof geometry.fill / sizeof(T)>>(geometry.fill)[0];
  }
  return pack;
}

template <class Word, int Lanes>
__global__ void copy_nearest(const Word* x, Word* y, Geometry g) {
  for (auto thread = grid_thread(); thread < g.threads; thread += grid_threads()) {
    const Place place(g, thread, slices_of<Lanes>);
    const std::int64_t source =
        place.has_taps() ? place.source(g, place.first_row_tap, place.first_column_tap) : 0;
#pragma unroll
    for (int s = 0; s < slices_of<Lanes>; ++s) {
      if (s >= place.slices_left) continue;
      store_pack(y + (place.to + s * g.by_output_slice.divisor()) * Lanes,
                 place.has_taps() ? load_pack<Lanes>(x + (source + s * g.input_slice) * Lanes)
                                  : fill_of<Word, Lanes>(g));
    }
  }
}

template <class T>
using Sum = std::conditional_t<sizeof(T) == 8 || std::is_same_v<T, std::int32_t>, double, float>;

template <class T, int Lanes>
__device__ Pack<T, Lanes> narrowed(const Sum<T> (&sums)[Lanes]) {
  Pack<T, Lanes> pack;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    pack[lane] = convert<T>(std::is_integral_v<T> ? std::rint(sums[lane]) : sums[lane]);
  }
  return pack;
}

template <class T, int Lanes>
__global__ void blend(const T* x, T* y, Geometry g) {
  const auto* const row_weights = static_cast<const Sum<T>*>(g.rows.weights);
  const auto* const column_weights = static_cast<const Sum<T>*>(g.columns.weights);
  for (auto thread = grid_thread(); thread < g.threads; thread += grid_threads()) {
    const Place place(g, thread, slices_of<Lanes>);
    Sum<T> sums[slices_of<Lanes>][Lanes] = {};
#pragma unroll 1
    for (int row = place.first_row_tap; row < place.row_taps_end; ++row) {
#pragma unroll 2
      for (int column = place.first_column_tap; column < place.column_taps_end; ++column) {
        const Sum<T> weight = row_weights[row] * column_weights[column];
        const std::int64_t source = place.source(g, row, column);
#pragma unroll
        for (int s = 0; s < slices_of<Lanes>; ++s) {
          if (s >= place.slices_left) continue;
          const auto pack = load_pack<Lanes>(x + (source + s * g.input_slice) * Lanes);
#pragma unroll
          for (int lane = 0; lane < Lanes; ++lane) sums[s][lane] += weight * widen(pack[lane]);
        }
      }
    }
#pragma unroll
    for (int s = 0; s < slices_of<Lanes>; ++s) {
      if (s >= place.slices_left) continue;
      store_pack(y + (place.to + s * g.by_output_slice.divisor()) * Lanes,
                 place.has_taps() ? narrowed<T>(sums[s]) : fill_of<T, Lanes>(g));
    }
  }
}

/// The taps of rows and columns, on the device.
class Tables {
 public:
  Tables(const Plan& plan, Device device) {
    Taps rows = identity_taps(1);
    for (const Axis& axis : plan.axes) {
      if (&axis != &plan.axes.front()) rows = joined(rows, identity_taps(axis.outer));
      if (&axis != &plan.axes.back()) rows = joined(rows, axis.taps);
    }
    const Taps& columns = plan.axes.back().taps;
    cells_ = {.rows = upload(plan, rows, device),
              .columns = upload(plan, columns, device),
              .by_inner = {},
              .by_columns = Divider<std::int64_t>(columns.outputs()),
              .by_output_slice = Divider<std::int64_t>(rows.outputs() * columns.outputs()),
              .input_row = columns.inputs,
              .input_slice = rows.inputs * columns.inputs,
              .slices = plan.axes[0].outer,
              .threads = 0,
              .fill = plan.fill};
  }

  Geometry geometry(std::int64_t inner_packs, std::int64_t thread_slices) const {
    Geometry g = cells_;
    g.by_inner = Divider<std::int64_t>(inner_packs);
    g.by_output_slice = Divider<std::int64_t>(g.by_output_slice.divisor() * inner_packs);
    g.input_row *= inner_packs;
    g.input_slice *= inner_packs;
    g.threads = ceil_div(g.slices, thread_slices) * g.by_output_slice.divisor();
    return g;
  }

  std::size_t bytes() const {
    std::size_t total = 0;
    for (const Tensor& tensor : held_) total += tensor.bytes();
    return total;
  }

 private:
  DeviceTaps upload(const Plan& plan, const Taps& taps, Device device) {
    const auto hold = [&](const Tensor& host) { return held_.emplace_back(host.to(device)); };
    return {hold(Tensor::from({std::ssize(taps.starts)}, taps.starts)).data<std::int32_t>(),
            hold(Tensor::from({std::ssize(taps.sources)}, taps.sources)).data<std::int32_t>(),
            hold(weights_for(plan, taps.weights)).raw_data()};
  }

  std::vector<Tensor> held_;
  Geometry cells_;
};

template <class T>
using Function = void (*)(const T*, T*, Geometry);

/// `packed` may be null.
template <class T>
Kernel prepare_with(const Plan& plan, Device device, Function<T> single, Function<T> packed) {
  const auto tables = std::make_shared<const Tables>(plan, device);
  if (plan.inner % lanes_of<T> != 0) packed = nullptr;
  const Geometry elements = tables->geometry(plan.inner, slices_of<1>);
  const Geometry packs = tables->geometry(plan.inner / lanes_of<T>, 1);
  const auto run = [tables, single, packed, elements, packs](const KernelCall& call) {
    const bool uses_packs = packed && is_aligned(call.inputs[0]) && is_aligned(call.outputs[0]);
    const Geometry& geometry = uses_packs ? packs : elements;
    launch(uses_packs ? packed : single, threads_for_each(geometry.threads), call.stream,
           call.input<T>(0), call.output<T>(0), geometry);
  };
  return {.run = run, .name = "taps", .held_bytes = tables->bytes()};
}

template <class Word>
Kernel prepare_copy(const Plan& plan, Device device) {
  return prepare_with<Word>(plan, device, copy_nearest<Word, 1>,
                            copy_nearest<Word, lanes_of<Word>>);
}

/// Packs are for the types in which networks run.
template <class T>
Kernel prepare_blend(const Plan& plan, Device device) {
  if constexpr (std::is_same_v<Compute<T>, float>) {
    return prepare_with<T>(plan, device, blend<T, 1>, blend<T, lanes_of<T>>);
  } else {
    return prepare_with<T>(plan, device, blend<T, 1>, nullptr);
  }
}

Kernel prepare(const Plan& plan, Device device) {
  if (plan.copies) {
    switch (size_of(plan.dtype)) {
      case 1: return prepare_copy<std::uint8_t>(plan, device);
      case 2: return prepare_copy<std::uint16_t>(plan, device);
      case 4: return prepare_copy<std::uint32_t>(plan, device);
      default: return prepare_copy<std::uint64_t>(plan, device);
    }
  }
  switch (plan.dtype) {
    case DType::float32: return prepare_blend<float>(plan, device);
    case DType::float16: return prepare_blend<float16>(plan, device);
    case DType::bfloat16: return prepare_blend<bfloat16>(plan, device);
    case DType::int8: return prepare_blend<std::int8_t>(plan, device);
    case DType::uint8: return prepare_blend<std::uint8_t>(plan, device);
    case DType::int32: return prepare_blend<std::int32_t>(plan, device);
    default: return prepare_blend<double>(plan, device);
  }
}

}  // namespace
}  // namespace tarn::resizing::gpu

void tarn::gpu::register_resize(Registry& registry) {
  using resizing::Direction;
  const auto add = [&](const char* name, Direction direction) {
    registry.at(name).set<FCompute<Gpu>>(
        adding_through_scratch([direction](const KernelSpec& spec) {
          return resizing::gpu::prepare(resizing::make_plan(direction, spec), spec.device);
        }));
  };
  add("Resize", Direction::forward);
  add("ResizeBackward", Direction::backward);
}
