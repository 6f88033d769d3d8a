// How batch, instance and group norm change for training, and what they fuse with.

#include <algorithm>

#include "core/fail.h"
#include "ops/elementwise/inspect.h"
#include "ops/lowest_finite.h"
#include "ops/norm/channel_norm.h"
#include "ops/norm/formulas.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/loss.h"
#include "tarn/ops/norm.h"

namespace tarn::norms {
namespace {

struct CoefficientOptions {
  double epsilon = 0;
  Dims shape{};
  DType dtype = DType::float32;

  bool operator==(const CoefficientOptions&) const = default;
};

Kernel prepare_coefficients(const KernelSpec& spec) {
  std::array<DType, 4> types{};
  std::ranges::transform(spec.inputs, types.begin(), &TensorType::dtype);
  return {[types, options = spec.options<CoefficientOptions>()](const KernelCall& call) {
    const auto input = [&](std::size_t i) {
      return Numbers{const_cast<void*>(call.inputs[i]), types[i]};
    };
    const Numbers scale = input(0), bias = input(1), mean = input(2), variance = input(3);
    const Numbers factors{call.outputs[0], options.dtype};
    const Numbers terms{call.outputs[1], options.dtype};
    for (std::int64_t c = 0, channels = options.shape.product(); c < channels; ++c) {
      const double times = scale[c] * inverse_deviation(variance[c], options.epsilon);
      factors.store(c, times);
      terms.store(c, bias[c] - mean[c] * times);
    }
  }};
}

/// It is always folded.
const Op& coefficients_op() {
  static const Op* const op =
      &(new Op("BatchNormCoefficients", "The a and b for which a BatchNorm is x * a + b"))
           ->inputs(4)
           .options<CoefficientOptions>({{"epsilon", &CoefficientOptions::epsilon},
                                         {"shape", &CoefficientOptions::shape},
                                         {"dtype", &CoefficientOptions::dtype}})
           .set<FInferShape>([](const InferContext& context) {
             return std::vector<Shape>(2, context.options<CoefficientOptions>().shape);
           })
           .set<FInferType>([](const InferContext& context) {
             return std::vector<DType>(2, context.options<CoefficientOptions>().dtype);
           })
           .set<FCompute<Cpu>>(prepare_coefficients);
  return *op;
}

const Op& apply_op() { return default_registry().at("NormApply"); }

/// A batch's statistic, or an error if it could make the running one infinite, which nothing would
/// ever undo. Correcting a variance's bias can double it.
Symbol checked_for(const Symbol& running, const Symbol& statistic) {
  const double largest = -lowest_finite(running.dtype());
  return check_range(statistic, {fmt::format("the batch's value for \"{}\"", running.name()),
                                 -largest / 2, largest / 2});
}

}  // namespace

std::vector<Symbol> as_multiply_and_add(const RewriteContext& context) {
  const Symbol& x = context.input(x_input);
  const std::vector<Symbol> vectors(context.node().inputs.begin() + 1, context.node().inputs.end());
  // In 16 bits, x * a and b would lose what is left when they cancel. The kernel computes in 32.
  if (statistics_type(x.dtype()) != x.dtype()) return {};
  if (!std::ranges::all_of(vectors, [&](auto& vector) { return context.is_fixed(vector); }))
    return {};

  const ChannelOptions options = common_options(context.node().attributes);
  const int axis = channel_axis(options, x.shape());
  Dims shape = Dims::filled(x.shape().rank(), 1);
  shape[axis] = x.shape()[axis].size();
  const Symbol a =
      make_node(coefficients_op(), CoefficientOptions{options.epsilon, shape, x.dtype()}, vectors);
  return {x * a + a.sibling(1)};
}

std::vector<Symbol> with_batch_statistics(const TrainingContext& context) {
  const Symbol& x = context.input(x_input);
  const Symbol& scale = context.input(scale_input);
  const Symbol& mean = context.input(mean_input);
  const Symbol& variance = context.input(spread_input);
  const auto can_move = [&](const Symbol& statistic) {
    return statistic.node().variable && !context.is_frozen(statistic);
  };
  if (context.is_frozen(scale) || !can_move(mean) || !can_move(variance)) return {};

  const auto& options = context.options<BatchNormOptions>();
  const Symbol y = batch_norm_training(x, scale, context.input(bias_input), options);
  context.updates.push_back(call_op("UpdateRunningStatistics", options, mean, variance,
                                    checked_for(mean, y.sibling(1)),
                                    checked_for(variance, y.sibling(2)), x));
  return {y};
}

std::vector<Symbol> absorb_residual_or_relu(const RewriteContext& reader, std::size_t input) {
  const Symbol& y = reader.input(input);
  ChannelOptions options = common_options(y.node().attributes);
  if (y.index() != 0 || options.relu) return {};
  std::vector<Symbol> inputs = y.node().inputs;
  // A node that measures stays, for its first pass alone.
  if (inputs.size() == mean_input) inputs.insert(inputs.end(), {y.sibling(1), y.sibling(2)});

  if (elementwise::computes(reader.result, elementwise::UnaryOp::relu)) {
    options.relu = true;
  } else if (elementwise::computes(reader.result, BinaryOp::add) && inputs.size() == other_input &&
             reader.input(1 - input).shape() == y.shape()) {
    inputs.push_back(reader.input(1 - input));
  } else {
    return {};
  }
  return {make_node(apply_op(), options, inputs)};
}

bool is_kept_for_backward(const RewriteContext& reader, const Symbol& y) {
  // The readers of x are the node that measures it, this one, and NormBackward.
  const std::vector<Symbol>& inputs = y.node().inputs;
  return inputs.size() == other_input && reader.readers(inputs[x_input]) >= 3;
}

std::vector<Symbol> fuse_relu_gradient(const RewriteContext& context) {
  const Symbol& dy = context.input(other_input);
  if (context.readers(dy) != 1 || !elementwise::computes(dy, elementwise::BackwardOp::relu))
    return {};
  ChannelOptions options = context.options<ChannelOptions>();
  if (std::exchange(options.relu, true)) return {};

  // The kernel computes the ReLU's input again, so that must be this very norm, with no residual.
  std::vector<Symbol> inputs(context.node().inputs.begin(), context.node().inputs.end() - 1);
  const Node& forward = dy.node().inputs[1].node();
  if (forward.op != &apply_op() || common_options(forward.attributes) != options ||
      !std::ranges::equal(forward.inputs, inputs, &Symbol::is)) {
    return {};
  }
  inputs.push_back(dy.node().inputs[0]);
  return outputs_of(make_node(*context.node().op, options, inputs));
}

}  // namespace tarn::norms
