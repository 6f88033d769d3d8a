#include "ops/matmul/cpu/fusion.h"

#include "ops/add_request.h"
#include "ops/matmul/cpu/driver.h"
#include "tarn/graph/inference.h"

namespace tarn::cpu {
namespace {

using matmul_plan::Pass;

struct PackOptions {
  bool is_transposed = false;
  /// It keeps apart what was packed for different instruction sets.
  std::int64_t panel_width = 1;

  bool operator==(const PackOptions&) const = default;
};

StridedMatrix weights_of(const PackOptions& options, const Dims& shape) {
  if (options.is_transposed) return {nullptr, shape[1], shape[0], 1, shape[1]};
  return {nullptr, shape[0], shape[1]};
}

std::vector<Shape> packed_shape(const InferContext& context) {
  const auto& options = context.options<PackOptions>();
  const StridedMatrix b = weights_of(options, context.shape(0).sizes());
  return {Dims{b.rows, round_up(b.columns, options.panel_width)}};
}

Kernel prepare_pack(const KernelSpec& spec) {
  return {[&kernel = microkernel(), threads = spec.threads,
           weights = weights_of(spec.options<PackOptions>(), spec.inputs[0].shape)](
              const KernelCall& call) {
    StridedMatrix b = weights;
    b.data = call.input<float>(0);
    pack_weights(kernel, b, call.output<float>(0), threads);
  }};
}

const Op& pack_op() {
  static Op op("PackMatrix", "A matrix in the panels that the microkernel reads");
  static const Op& complete =
      op.options<PackOptions>({{"is_transposed", &PackOptions::is_transposed},
                               {"panel_width", &PackOptions::panel_width}})
          .set<FInferShape>(packed_shape)
          .set<FPacksWeights>(true)
          .set<FCompute<Cpu>>(prepare_pack);
  return complete;
}

enum Input : std::size_t { left_input, right_input, bias_input, residual_input };

struct FusedOptions {
  MatMulOptions product{};
  matmul_plan::Plan plan{};
  Shape result{};
  Activation activation{};
  bool is_packed = false;
};

const Op& fused_op();

/// A MatMul, with what it has taken in so far.
struct Fusion {
  explicit Fusion(const Symbol& result)
      : left(result.node().inputs[left_input]), right(result.node().inputs[right_input]) {
    const Node& node = result.node();
    if (node.op == &fused_op()) {
      options = std::any_cast<FusedOptions>(node.attributes);
      finish = {node.inputs[bias_input], node.inputs[residual_input], options.activation};
      return;
    }
    const auto product = std::any_cast<MatMulOptions>(node.attributes);
    const std::array operands{left.type().concrete(), right.type().concrete()};
    options = {product, make_plan(Pass::forward, product, operands), result.shape()};
  }

  Symbol build() {
    options.activation = finish.activation;
    return make_node(fused_op(), options, {left, right, finish.bias, finish.residual});
  }

  Symbol left;
  Symbol right;
  FusedOptions options;
  Finish finish;
};

std::vector<Symbol> absorb(const RewriteContext& reader, std::size_t input) {
  const Symbol& product = reader.input(input);
  if (!is_cpu_float32(product, reader.device)) return {};
  Fusion fusion(product);
  // Otherwise the result's last axis is not that of the columns.
  if (fusion.right.shape().rank() < 2 || !fusion.finish.absorb(reader, input)) return {};
  return {fusion.build()};
}

std::vector<Symbol> lower(const RewriteContext& context) {
  const Symbol& right = context.input(right_input);
  if (!is_cpu_float32(context.result, context.device) || !is_present(right)) return {};
  if (right.shape().rank() != 2 || !context.is_fixed(right)) return {};
  Fusion fusion(context.result);
  if (!gains_from_packing(fusion.options.plan)) return {};
  const PackOptions packing{fusion.options.product.transpose_b, microkernel().panel_width};
  fusion.right = make_node(pack_op(), packing, {right});
  fusion.options.is_packed = true;
  return {fusion.build()};
}

Kernel prepare_fused(const KernelSpec& spec) {
  const auto& options = spec.options<FusedOptions>();
  return prepare_product(
      options.plan, Request::write, spec.threads,
      {{spec, bias_input}, {spec, residual_input}, options.activation, options.is_packed});
}

const Op& fused_op() {
  static Op op("FusedMatMul", "activation(a * b + bias + residual)");
  static const Op& complete = op.inputs(4)
                                  .options<FusedOptions>({})
                                  .set<FInferShape>([](const InferContext& context) {
                                    return std::vector{context.options<FusedOptions>().result};
                                  })
                                  .set<FInplaceOption>({{residual_input, 0}})
                                  .set<FAbsorb>(absorb)
                                  .set<FLower>(lower)
                                  .set<FCompute<Cpu>>(adding_through_scratch(prepare_fused));
  return complete;
}

}  // namespace

void add_matmul_rules(Op& matmul) { matmul.set<FAbsorb>(absorb).set<FLower>(lower); }

}  // namespace tarn::cpu
