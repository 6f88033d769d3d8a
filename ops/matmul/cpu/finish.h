#pragma once

// The element-wise nodes that a product takes in: activation(product + bias + residual).

#include <cstddef>
#include <optional>

#include "ops/matmul/cpu/activation.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/rewrite.h"

namespace tarn::cpu {

/// A fused operator has each input at a fixed position. This stands for one that it does not have.
Symbol absent();
bool is_present(const Symbol& input);

/// An input of a fused kernel, or null if it is absent.
class OptionalInput {
 public:
  OptionalInput() = default;
  OptionalInput(const KernelSpec& spec, std::size_t index)
      : index_(index), is_present_(index < spec.inputs.size() && spec.inputs[index].size() > 0) {}

  explicit operator bool() const { return is_present_; }
  const float* of(const KernelCall& call) const {
    return is_present_ ? call.input<float>(index_) : nullptr;
  }

 private:
  std::size_t index_ = 0;
  bool is_present_ = false;
};

/// `operand` as a vector with one value for each position along `axis` of `like`, if it varies
/// along no other axis when it broadcasts to that.
std::optional<Symbol> along_axis(const Symbol& operand, const Symbol& like, int axis);

/// Whether the rule is shown a float32 result with elements on the CPU.
bool is_cpu_float32(const Symbol& result, Device device);

struct Finish {
  /// Along the last axis.
  Symbol bias = absent();
  Symbol residual = absent();
  Activation activation{};

  /// Takes in the node that reads the product as its input `input`, if it can.
  bool absorb(const RewriteContext& reader, std::size_t input);
};

}  // namespace tarn::cpu
