#pragma once

// The line between the host code that prepares pooling and the files that nvcc compiles.

#include <cstdint>

#include "core/cuda/pack.h"
#include "ops/pooling/cuda/strips.h"
#include "ops/pooling/cuda/tiling.h"
#include "ops/pooling/geometry.h"
#include "tarn/core/device.h"

namespace tarn::pooling::gpu {

/// The workspace of `max`: for each byte of a choice, one array in the output's layout.
struct Choices {
  std::uint8_t* data = nullptr;
  std::int64_t count = 0;
  int bytes = 0;

  TARN_HOST_DEVICE std::uint8_t* plane(int byte) const { return data + byte * count; }
};

/// What a pass reads and writes. Each kind of pooling uses a part of it.
struct Operands {
  /// x and y forward, and dy and dx backward. `max` may have no target but its choices.
  const void* source = nullptr;
  void* target = nullptr;
  bool add = false;
  Choices choices{};
  /// The tensors of the forward pass, for the gradient of `lp`.
  const void* x = nullptr;
  const void* y = nullptr;

  /// 0 if each window counts its own taps.
  double fixed_divisor = 0;
  double p = 2;
  bool has_signed_cubes = false;

  bool are_aligned() const {
    using tarn::gpu::is_aligned;
    return is_aligned(source) && is_aligned(target) && is_aligned(choices.data) && is_aligned(x) &&
           is_aligned(y);
  }
};

/// The kernels of one rule and element type.
struct Variant {
  Footprint footprint;
  /// Null unless the rule and the type are among those that networks spend their time in.
  void (*launch_strips)(const StripPlan&, const Operands&, Stream);
  void (*launch_tiled)(const Tiling&, const Operands&, Stream);
  void (*launch_direct)(const Geometry&, const Operands&, Stream);
};

Variant forward_variant(const Geometry& geometry, bool records_choices);
Variant backward_variant(const Geometry& geometry);

/// Turns the choices of `max` into its indices.
void launch_indices(const Geometry& geometry, const Choices& choices, std::int64_t* indices,
                    Stream stream);

/// Zeroes the tails of a blocked tensor that has `cells` spatial cells.
void launch_clear_tails(const Geometry& geometry, std::int64_t cells, void* tensor, Stream stream);

}  // namespace tarn::pooling::gpu
