#pragma once

// What the benchmark computes, in terms that every library can read.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tarn/core/tensor.h"
#include "tarn/ops/pool_options.h"

namespace tarn::bench {

/// `training` is the forward pass that also records what backward needs. `backward` runs alone.
enum class Pass : std::uint8_t { forward, training, backward };

enum class Channels : std::uint8_t { first, last, blocked };

struct Pooling {
  /// N, C and the spatial sizes, whatever the layout.
  Dims shape{};
  PoolOptions options{};
  Channels channels = Channels::first;
};

struct Reduce {
  /// "sum", "mean", "max" or "l2".
  std::string op;
  Dims shape{};
  Dims axes{};
};

struct Broadcast {
  /// "add", "sub", "mul", "div" or "maximum".
  std::string op;
  Dims lhs{};
  Dims rhs{};
};

using Operation = std::variant<Pooling, Reduce, Broadcast>;

struct Task {
  Operation operation{};
  Pass pass = Pass::forward;
  DType dtype = DType::float32;
  /// Tarn runs it, a forward pooling, through the eager function and not the executor.
  bool eager = false;
  /// 0 for the run's own count.
  int threads = 0;
};

/// Another task that Tarn runs in the same rounds, such as the same one in float32.
struct Baseline {
  std::string name;
  Task task;
};

struct Problem {
  std::string name;
  Task task;
  std::optional<Baseline> baseline{};
  /// False if one call would take the peers many seconds.
  bool has_peers = true;
};

/// A pooling problem as the peers take it: explicit pads, and no blocks. A blocked tensor is a
/// channels-last one in which each block is an image of its own.
struct PlainPooling {
  explicit PlainPooling(const Pooling& pooling);

  Dims input;
  Dims output;
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims pad_begin;
  Dims pad_end;
  /// How far the last window reaches past the end pad.
  Dims overhang;
  /// Whether the windows are uneven, so that no kernel and stride describe them.
  bool adaptive = false;
  bool has_empty_window = false;
};

std::vector<TensorType> operand_types(const Task& task);

/// The operands whose gradients the backward pass computes. Those that are the output's gradient
/// itself cost a network nothing, and are left out unless there are no others.
std::vector<int> differentiated_operands(const Operation& operation);

Dims result_shape(const Broadcast& broadcast);

std::string to_string(Pass pass);
/// "first", "last" or "16c" for pooling, and empty for the rest.
std::string layout_name(const Operation& operation);
/// For example "max 1x64x112x112 k3 s2 p1".
std::string describe(const Operation& operation);

}  // namespace tarn::bench
