#pragma once

#include <span>
#include <vector>

#include "tarn/runtime/executor.h"

namespace tarn::nn {

/// A value of a graph, and the memory that it has in every run.
struct Port {
  Symbol symbol;
  Tensor memory{};
};

/// An input with host memory of its own, which starts as zeros.
Port host_input(const char* name, const TensorType& type);

struct ProgramGraph {
  /// The inputs that have new tensors in each run.
  std::vector<Symbol> batch{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Symbol> updates{};
  /// Variables that another graph writes all the time. They are read as inputs, or the executor
  /// would fold them, and bind again after each change.
  std::vector<Symbol> changing{};
};

/// An Executor with its tensors.
class Program {
 public:
  Program(const ProgramGraph& graph, const ExecutorOptions& options);

  /// Writes the outputs into their ports.
  void run(std::span<const Tensor> batch = {});
  /// Gives the outputs in new tensors.
  std::vector<Tensor> results(std::span<const Tensor> batch);
  Executor& executor() { return executor_; }

 private:
  void fill_inputs(std::span<const Tensor> batch);

  Executor executor_;
  Device device_;
  std::vector<Symbol> changing_;
  /// Those of the batch, the ports and the changing Variables.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace tarn::nn
