#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tarn/graph/kernel.h"
#include "tarn/graph/op.h"

namespace tarn {

/// The kernels of a thread's latest eager calls on the CPU. For small tensors, inference and
/// preparation take far longer than the work.
class EagerCache {
 public:
  struct Entry {
    /// Of the outputs that the call asked for.
    std::vector<TensorType> outputs;
    std::size_t all_output_count = 0;
    Kernel kernel;
  };

  static EagerCache& of_this_thread();

  /// Null if there is none.
  std::shared_ptr<const Entry> find(const Op& op, const Attributes& attributes,
                                    std::span<const Tensor> inputs, std::size_t output_count) const;
  /// Leaves out a call that it could not tell from another, or whose kernel is large.
  void store(const Op& op, const KernelSpec& spec, std::shared_ptr<const Entry> entry);

 private:
  struct Slot {
    std::uint64_t op = 0;
    Attributes attributes;
    std::vector<TensorType> inputs;
    int threads = 0;
    std::string instruction_set;
    std::shared_ptr<const Entry> entry;
  };

  std::vector<Slot> slots_;
  std::size_t oldest_ = 0;
};

}  // namespace tarn
