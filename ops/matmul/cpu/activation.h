#pragma once

#include <cstdint>
#include <optional>

#include "ops/elementwise/cpu/rows.h"
#include "ops/matmul/cpu/epilogue.h"

namespace tarn::cpu {

/// A function of each result of a product: a clamp, and then perhaps any other of one operand.
struct Activation {
  float low = Epilogue().low;
  float high = Epilogue().high;
  std::optional<elementwise::Formula> formula{};

  bool is_identity() const { return !formula && low == Epilogue().low && high == Epilogue().high; }
};

/// The clamp is applied in registers, and the formula to a block that is still in the cache.
class ActivationKernel {
 public:
  explicit ActivationKernel(const Activation& activation)
      : activation_(activation),
        kernel_(activation.formula
                    ? elementwise::cpu::row_kernel(activation.formula->function, DType::float32)
                    : nullptr) {}

  Epilogue epilogue(const float* bias, const float* residual, std::int64_t row_step) const {
    return {bias, residual, row_step, activation_.low, activation_.high};
  }

  void apply_formula(float* block, std::int64_t rows, std::int64_t columns,
                     std::int64_t row_step) const {
    if (!activation_.formula) return;
    const bool is_dense = row_step == columns;
    elementwise::cpu::Rows work{.columns = is_dense ? rows * columns : columns,
                                .coefficients = activation_.formula->coefficients};
    for (std::int64_t row = 0; row < (is_dense ? 1 : rows); ++row) {
      work.inputs[0].data = work.output = block + row * row_step;
      kernel_(work);
    }
  }

 private:
  Activation activation_;
  elementwise::cpu::RowKernel kernel_;
};

}  // namespace tarn::cpu
