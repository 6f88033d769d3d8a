#pragma once

// One thread's share of a pass. Each reduction is one sweep over a unit, or two.

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/reduce/cpu/source.h"
#include "ops/reduce/cpu/sweeper.h"

namespace tarn::reduce::cpu {

struct PassMemory {
  std::span<const void* const> inputs;
  /// The output, or [chunks, results] of accumulators if the pass has chunks.
  void* results = nullptr;
  /// For argmax and argmin in two passes, the first leaves each chunk's extreme in `results` and
  /// its position here. The second then finds the chunk, and looks the position up.
  void* chunk_positions = nullptr;
};

class Worker {
 public:
  Worker(const Pass& pass, const PassMemory& memory, std::byte* buffers)
      : pass_(pass), memory_(memory), source_(pass, memory.inputs, buffers) {}

  void run(std::int64_t first_unit, std::int64_t end_unit);

 private:
  // Those that take `to` write the unit's results there, with slack, and return it.
  void* sweep(const Unit& unit, const Sweep& how, void* to);
  void* first_sweep(const Unit& unit, void* to);
  /// The results may also be elsewhere, if they are the input's own elements.
  const void* reduce(const Unit& unit, void* to);
  void* fill_with_empty_result(const Unit& unit, void* to);
  void* norm(const Unit& unit, void* to);
  template <class T>
  void rescue_norms(const Unit& unit, std::span<T> norms);
  void* logsumexp(const Unit& unit, void* to);
  void* position_of_extreme(const Unit& unit, void* to);

  void keep_for_next_pass(const Unit& unit, const void* values) const;
  void* output_of(const Unit& unit) const;
  void finish(const Unit& unit, const void* values, void* to) const;

  const Pass& pass_;
  const PassMemory& memory_;
  Source source_;
};

}  // namespace tarn::reduce::cpu
