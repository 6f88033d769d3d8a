#pragma once

#include <cstddef>
#include <memory>

#include "tarn/core/device.h"
#include "tarn/core/request.h"
#include "tarn/core/tensor.h"
#include "tarn/ops/pool_options.h"

namespace tarn {

struct PlanOptions {
  Device device{};
  int threads = 0;          ///< 0 for `default_threads()`
  Stream stream = nullptr;  ///< where a GPU's work is queued
};

/// Pooling prepared for one input type, to run on the caller's own buffers with no graph.
///
/// Each direction is prepared on its first call; later calls allocate nothing. A plan serves one
/// thread at a time. Outputs must not overlap inputs.
class PoolingPlan {
 public:
  PoolingPlan(const PoolOptions& options, const TensorType& input, const PlanOptions& where = {});
  PoolingPlan(const PoolOptions& options, const Dims& shape, DType dtype,
              const PlanOptions& where = {})
      : PoolingPlan(options, TensorType{shape, dtype}, where) {}
  PoolingPlan(PoolingPlan&&) noexcept;
  PoolingPlan& operator=(PoolingPlan&&) noexcept;
  ~PoolingPlan();

  const TensorType& input_type() const;
  const TensorType& output_type() const;
  /// Opaque bytes in which `max` records its choices: one for each output if a window has at most
  /// 255 taps. It has no elements for the other types.
  const TensorType& workspace_type() const;

  void forward(const Tensor& x, const Tensor& y, Request request = Request::write);
  /// Also fills the workspace.
  void forward(const Tensor& x, const Tensor& y, const Tensor& workspace,
               Request request = Request::write);
  /// Also writes the int64 indices of `max`, which have the shape of `y`.
  void forward_with_indices(const Tensor& x, const Tensor& y, const Tensor& indices);

  /// For `avg` and `sum`, which need nothing from the forward pass.
  void backward(const Tensor& dy, const Tensor& dx, Request request = Request::write);
  /// From the workspace of the forward pass, for every type but `lp`.
  void backward(const Tensor& dy, const Tensor& workspace, const Tensor& dx,
                Request request = Request::write);
  /// From the input and output of the forward pass, for every type.
  void backward(const Tensor& dy, const Tensor& x, const Tensor& y, const Tensor& dx,
                Request request = Request::write);

 private:
  class Passes;
  std::unique_ptr<Passes> passes_;
};

}  // namespace tarn
