#pragma once

// A model bound to input types: prepared kernels, and where each of their operands lives.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/launch.h"
#include "graph/passes/binding.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/model.h"

namespace tarn {

/// An offset into one of the blocks of memory that a run works on.
struct Place {
  enum class Block : std::uint8_t { none, arena, input, output, resident };

  Block block = Block::none;
  /// Which input, output or resident; or the offset into the arena.
  std::size_t index = 0;

  bool operator==(const Place&) const = default;
};

/// One kernel call.
struct Step {
  /// For messages and the profile.
  const Op* op = nullptr;
  std::string name;
  Kernel kernel;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  Place scratch;
};

/// A model output that no kernel writes directly, such as an input passed through.
struct OutputCopy {
  Place from;
  std::size_t output = 0;
};

/// A Variable or folded value that kernels use where it lies.
struct Resident {
  std::shared_ptr<Variable> variable;
  bool is_written = false;
};

struct Plan {
  std::size_t input_count = 0;
  int threads = 1;
  std::vector<TensorType> outputs;
  std::vector<Step> steps;
  /// The steps from this one on write state. The copies come just before them.
  std::size_t first_update = 0;
  std::vector<OutputCopy> copies;
  std::vector<Resident> residents;
  /// Where the Status is, if any kernel can fail.
  Place status;
  std::size_t arena_bytes = 0;
  /// Roughly the memory that dropping the plan would free.
  std::size_t held_bytes = 0;
  std::vector<VariableVersion> folded_variables;
};

Plan make_plan(const BoundGraph& graph, Folder& folder, const KernelTarget& target);

}  // namespace tarn
