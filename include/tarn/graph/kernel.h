#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tarn/core/device.h"
#include "tarn/core/request.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/op.h"

namespace tarn {

/// What the prepare phase knows. It is gone when that returns, so a kernel copies what it needs.
struct KernelSpec {
  const Attributes& attributes;
  std::span<const TensorType> inputs;
  std::span<const TensorType> outputs;
  /// One for each output. Every run of the kernel has these requests.
  std::span<const Request> requests;
  /// One for each input: its host tensor if it is among FValueInputs, and otherwise undefined.
  std::span<const Tensor> values;
  Device device{};
  int threads = 1;
  /// Whether a GPU may round the factors of float32 products to TF32.
  bool allow_tf32 = false;

  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(attributes);
  }
};

/// Where a kernel that meets bad data says so. It lives on the kernel's device.
struct Status {
  std::int32_t code = 0;   ///< 0, or the `failure_code` of the first call that failed
  std::int64_t value = 0;  ///< the offending value, for Kernel::explain_failure
};

/// What one run of a kernel gets. All pointers are on the kernel's device.
struct KernelCall {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  /// `Kernel::scratch_bytes` of memory, aligned to Backend::alignment, with any contents.
  std::byte* scratch = nullptr;
  Stream stream = nullptr;
  /// Null unless some kernel of the run has `explain_failure`. A GPU kernel that writes state does
  /// nothing if the code is set.
  Status* status = nullptr;
  std::int32_t failure_code = 1;

  template <class T>
  const T* input(std::size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(std::size_t index) const {
    return static_cast<T*>(outputs[index]);
  }
  /// An input that the operator lists in FMutateInputs.
  template <class T>
  T* state(std::size_t index) const {
    return const_cast<T*>(input<T>(index));
  }
  /// Reports bad data from a CPU kernel, outside its parallel regions.
  void fail(std::int64_t value) const { *status = {failure_code, value}; }
};

/// A kernel prepared for one set of shapes and requests.
struct Kernel {
  /// Allocates nothing, parses nothing and, on a GPU, only queues work on the call's stream.
  /// Several threads may call it at once, each with its own scratch.
  std::function<void(const KernelCall&)> run{};
  /// The variant that was picked, for the profiler.
  std::string name{};
  std::size_t scratch_bytes = 0;
  /// Host and device memory that `run` holds on to, if that is more than a few kilobytes.
  std::size_t held_bytes = 0;
  /// Set by kernels that can meet bad data: turns Status::value into a message.
  std::function<std::string(std::int64_t)> explain_failure{};
};

struct Cpu {};
struct Gpu {};

/// Prepares a kernel for `Cpu` or `Gpu`. It is not asked to if no requested output has elements
/// and the operator writes no state.
template <class Processor>
struct FCompute {
  using Value = std::function<Kernel(const KernelSpec&)>;
};

/// Pairs whose output may take over the memory of an input of the same shape and element size
/// that nothing reads later.
struct FInplaceOption {
  struct Pair {
    int input = 0;
    int output = 0;
  };
  using Value = std::vector<Pair>;
};

/// Set by operators whose one output is the first input's bytes under another shape. They need no
/// kernel on any device.
struct FIsView {
  using Value = bool;
};

/// Inputs that the operator writes, which must be Variables. Such a node is never folded, and runs
/// after all that read them.
struct FMutateInputs {
  using Value = std::vector<int>;
};

}  // namespace tarn
