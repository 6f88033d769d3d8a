#include "bench/cpu/onednn_peer.h"

#include <fmt/format.h>

#include "bench/cpu/onednn_program.h"

namespace tarn::bench {
namespace onednn {
namespace {

/// Row-major, with axes of size 1 in front up to `rank`.
memory::desc dense(const Dims& shape, DType dtype, int rank) {
  memory::dims dims = dims_of(shape);
  dims.insert(dims.begin(), static_cast<std::size_t>(rank - shape.size()), 1);
  return {dims, type_of(dtype), memory::dims{}};
}

/// Reduces `x` to `kept`, which has size 1 on the reduced axes.
std::vector<Contender> prepare_reduction(algorithm kind, const Tensor& x, const Dims& kept) {
  const memory::desc from = dense(x.shape(), x.dtype(), x.rank());
  const memory::desc to = dense(kept, x.dtype(), x.rank());
  const dnnl::reduction::primitive_desc description(engine(), kind, from, to, /*p=*/2, /*eps=*/0,
                                                    {}, allow_empty);
  if (!description) return {};
  const Tensor y = poisoned_tensor({kept, x.dtype()});
  Program program;
  program.add(description, {{DNNL_ARG_SRC, wrap(from, x)}, {DNNL_ARG_DST, wrap(to, y)}});
  return {program.contender(y)};
}

}  // namespace

std::vector<Contender> prepare(const Workload& workload, const Reduce& reduction) {
  static const std::map<std::string, algorithm> kinds{{"sum", algorithm::reduction_sum},
                                                      {"mean", algorithm::reduction_mean},
                                                      {"max", algorithm::reduction_max},
                                                      {"l2", algorithm::reduction_norm_lp_sum}};
  if (workload.task.pass == Pass::backward) return {};
  Dims kept = reduction.shape;
  for (const std::int64_t axis : reduction.axes) kept[static_cast<int>(axis)] = 1;
  return prepare_reduction(kinds.at(reduction.op), workload.operands[0], kept);
}

std::vector<Contender> prepare(const Workload& workload, const Broadcast& broadcast) {
  static const std::map<std::string, algorithm> kinds{{"add", algorithm::binary_add},
                                                      {"sub", algorithm::binary_sub},
                                                      {"mul", algorithm::binary_mul},
                                                      {"div", algorithm::binary_div},
                                                      {"maximum", algorithm::binary_max}};
  const TensorType& result = workload.result_types[0];
  if (workload.task.pass == Pass::backward) {
    if (broadcast.op != "add" || workload.result_types.size() > 1) return {};
    return prepare_reduction(algorithm::reduction_sum, workload.dy, result.shape);
  }
  Tensor lhs = workload.operands[0];
  Tensor rhs = workload.operands[1];
  // Its fast kernels stretch only the second operand.
  if (broadcast.op != "sub" && broadcast.op != "div" && lhs.size() < rhs.size()) {
    std::swap(lhs, rhs);
  }
  const Tensor y = poisoned_tensor(result);
  const auto layout = [&](const Tensor& tensor) {
    return dense(tensor.shape(), y.dtype(), y.rank());
  };
  const dnnl::binary::primitive_desc description(engine(), kinds.at(broadcast.op), layout(lhs),
                                                 layout(rhs), layout(y), {}, allow_empty);
  if (!description) return {};
  Program program;
  program.add(description, {{DNNL_ARG_SRC_0, wrap(layout(lhs), lhs)},
                            {DNNL_ARG_SRC_1, wrap(layout(rhs), rhs)},
                            {DNNL_ARG_DST, wrap(layout(y), y)}});
  return {program.contender(y)};
}

}  // namespace onednn

Peer onednn_peer() {
  const dnnl::version_t& version = *dnnl::version();
  return {fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch),
          [](const Workload& workload) {
            return std::visit(
                [&](const auto& operation) { return onednn::prepare(workload, operation); },
                workload.task.operation);
          }};
}

}  // namespace tarn::bench
