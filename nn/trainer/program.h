#pragma once

#include <span>
#include <vector>

#include "tarn/runtime/executor.h"

namespace tarn::nn {

/// A value of a graph, and the memory that it has in every run.
struct Port {
  Symbol symbol;
  Tensor memory;
};

/// An input with host memory of its own, which starts as zeros.
Port host_input(const char* name, const TensorType& type);

/// A graph in which only the batch has new tensors for each run.
class Program {
 public:
  Program(const std::vector<Symbol>& batch, const std::vector<Port>& inputs,
          const std::vector<Port>& outputs, std::vector<Symbol> updates,
          const ExecutorOptions& options);

  void run(std::span<const Tensor> batch = {});
  Executor& executor() { return executor_; }

 private:
  Executor executor_;
  /// Those of the batch come first, and are undefined between runs.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace tarn::nn
