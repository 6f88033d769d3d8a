#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "ops/pooling/cpu/tiling.h"

namespace tarn::pooling::cpu {

/// The tensors of one run, by their Memory, and the indices if they are wanted.
struct Tensors {
  Bases bases;
  std::int64_t* indices = nullptr;
};

/// A tile that has reached its program's interlude.
struct PausedTile {
  const Strategy& strategy;
  const Program& program;
  const Tile& tile;
  const Bases& bases;
  const Tensors& tensors;
};

using Interlude = std::function<void(const PausedTile&)>;

/// One direction of a pooling, prepared: its tiles, and a program for each kind of tile.
class Pass {
 public:
  Pass(const Task& task, int threads);

  void run(const Tensors& tensors, std::byte* scratch) const;

  std::string name() const { return strategy_.name(); }
  std::size_t scratch_bytes() const { return static_cast<std::size_t>(threads_ * worker_bytes_); }
  std::size_t held_bytes() const;

 private:
  void look_ahead(const Tile& tile, const Tensors& tensors, Lookahead& ahead) const;
  void clear_tails(const Program& program, const Tile& tile, Bases bases) const;
  void run_tiles(std::int64_t begin, std::int64_t end, const Tensors& tensors,
                 std::byte* scratch) const;

  Strategy strategy_;
  int threads_;
  bool may_look_ahead_;
  Cuts cuts_;
  std::int64_t tile_count_ = 1;
  /// For every combination of the axes' kinds, in row-major order.
  std::vector<Program> programs_;
  /// One for each program. Most are empty.
  std::vector<Interlude> interludes_;
  /// Source, beside the source, target and beside the target.
  std::array<View, 4> tensor_views_;
  static constexpr std::size_t target_view = 2;

  std::int64_t values_bytes_ = 0;
  std::int64_t worker_bytes_ = 0;
};

}  // namespace tarn::pooling::cpu
