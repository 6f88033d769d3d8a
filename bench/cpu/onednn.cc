#include "bench/cpu/onednn.h"

#include <fmt/format.h>

#include <algorithm>
#include <dnnl.hpp>
#include <map>
#include <optional>
#include <unordered_map>

#include "bench/cpu/data.h"

static_assert(DNNL_VERSION_MAJOR >= 3 && DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP,
              "The benchmark needs the OpenMP build of oneDNN 3");

namespace tarn::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;

constexpr bool allow_empty = true;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory::dims dims_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

memory::data_type type_of(DType dtype) {
  using enum memory::data_type;
  static const std::map<DType, memory::data_type> types{{DType::float32, f32},
                                                        {DType::float16, f16},
                                                        {DType::bfloat16, bf16},
                                                        {DType::int8, s8},
                                                        {DType::uint8, u8}};
  return types.at(dtype);
}

memory wrap(const memory::desc& description, const Tensor& tensor) {
  return {description, engine(), tensor.raw_data()};
}

/// Row-major, with axes of size 1 in front up to `rank`.
memory::desc dense(const Dims& shape, DType dtype, int rank) {
  memory::dims dims = dims_of(shape);
  dims.insert(dims.begin(), static_cast<std::size_t>(rank - shape.size()), 1);
  return {dims, type_of(dtype), memory::dims{}};
}

/// `held` keeps alive the memory that `arguments` point at. The first is the result.
Contender contender_for(const dnnl::primitive_desc& description, const Arguments& arguments,
                        const std::vector<Tensor>& held) {
  const auto run = [primitive = dnnl::primitive(description), stream = dnnl::stream(engine()),
                    arguments] { primitive.execute(stream, arguments); };
  return {"oneDNN", description.impl_info_str(), timed(run),
          [held] { return std::vector{held[0]}; }};
}

/// Nothing where oneDNN has no such pooling, or would count other taps.
std::optional<algorithm> algorithm_for(const PoolOptions& options, const PlainPooling& plain,
                                       Pass pass) {
  const Dims zeros = Dims::filled(plain.kernel.size(), 0);
  if (plain.adaptive || options.type == PoolType::lp) return std::nullopt;
  if (options.type == PoolType::max) return algorithm::pooling_max;
  if (options.type == PoolType::sum) {
    // An average and a scale, which only the forward pass can fuse.
    if (pass == Pass::backward) return std::nullopt;
    return algorithm::pooling_avg_include_padding;
  }
  if (!options.count_include_pad) return algorithm::pooling_avg_exclude_padding;
  if (plain.overhang == zeros) return algorithm::pooling_avg_include_padding;
  if (plain.pad_begin != zeros || plain.pad_end != zeros) return std::nullopt;
  return algorithm::pooling_avg_exclude_padding;
}

std::optional<Contender> prepare_pooling(const Workload& workload, const PlainPooling& plain,
                                         Tag tag) {
  const Task& task = workload.task;
  const PoolOptions& options = std::get<Pooling>(task.operation).options;
  const std::optional<algorithm> kind = algorithm_for(options, plain, task.pass);
  if (!kind) return std::nullopt;

  const memory::desc x(dims_of(plain.input), type_of(task.dtype), tag);
  const memory::desc y(dims_of(plain.output), type_of(task.dtype), tag);
  memory::dims gaps;
  memory::dims pad_end;
  for (int axis = 0; axis < plain.kernel.size(); ++axis) {
    gaps.push_back(plain.dilation[axis] - 1);
    pad_end.push_back(plain.pad_end[axis] + plain.overhang[axis]);
  }
  dnnl::primitive_attr attributes;
  if (options.type == PoolType::sum) {
    dnnl::post_ops scale;
    scale.append_eltwise(algorithm::eltwise_linear, static_cast<float>(plain.kernel.product()), 0);
    attributes.set_post_ops(scale);
  }
  const dnnl::pooling_forward::primitive_desc forward(
      engine(),
      task.pass == Pass::forward ? dnnl::prop_kind::forward_inference
                                 : dnnl::prop_kind::forward_training,
      *kind, x, y, dims_of(plain.stride), dims_of(plain.kernel), gaps, dims_of(plain.pad_begin),
      pad_end, attributes, allow_empty);
  if (!forward) return std::nullopt;

  const Tensor output = poisoned_tensor({plain.output, task.dtype});
  const auto workspace_bytes = static_cast<std::int64_t>(forward.workspace_desc().get_size());
  const Tensor workspace = poisoned_tensor({{workspace_bytes}, DType::uint8});
  Arguments saved;
  if (workspace_bytes > 0) saved[DNNL_ARG_WORKSPACE] = wrap(forward.workspace_desc(), workspace);
  Arguments arguments = saved;
  arguments.insert(
      {{DNNL_ARG_SRC, wrap(x, workload.operands[0])}, {DNNL_ARG_DST, wrap(y, output)}});
  Contender forward_pass = contender_for(forward, arguments, {output, workspace});
  if (task.pass != Pass::backward) return forward_pass;

  const dnnl::pooling_backward::primitive_desc backward(
      engine(), *kind, x, y, dims_of(plain.stride), dims_of(plain.kernel), gaps,
      dims_of(plain.pad_begin), pad_end, forward, attributes, allow_empty);
  if (!backward) return std::nullopt;
  if (workspace_bytes > 0) forward_pass.time(1);
  const Tensor dx = poisoned_tensor(workload.result_types[0]);
  saved.insert({{DNNL_ARG_DIFF_DST, wrap(y, workload.dy)}, {DNNL_ARG_DIFF_SRC, wrap(x, dx)}});
  return contender_for(backward, saved, {dx, workspace});
}

std::vector<Contender> prepare(const Workload& workload, const Pooling& pooling) {
  const auto rank = static_cast<std::size_t>(pooling.shape.size() - 3);
  const Tag first = std::array{Tag::ncw, Tag::nchw, Tag::ncdhw}[rank];
  const Tag last = std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[rank];
  const Tag blocked = std::array{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}[rank];
  std::vector tags{pooling.channels == Channels::first ? first : last};
  // Without AVX-512 it has no fast kernel for these blocks, but takes them as channels-last.
  const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  if (pooling.channels == Channels::blocked &&
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & avx512) == avx512) {
    tags.push_back(blocked);
  }
  std::vector<Contender> contenders;
  for (const Tag tag : tags) {
    if (auto contender = prepare_pooling(workload, PlainPooling(pooling), tag)) {
      contenders.push_back(std::move(*contender));
    }
  }
  return contenders;
}

/// Reduces `x` to `kept`, which has size 1 on the reduced axes.
std::vector<Contender> prepare_reduction(algorithm kind, const Tensor& x, const Dims& kept) {
  const memory::desc from = dense(x.shape(), x.dtype(), x.rank());
  const memory::desc to = dense(kept, x.dtype(), x.rank());
  const dnnl::reduction::primitive_desc description(engine(), kind, from, to, /*p=*/2, /*eps=*/0,
                                                    {}, allow_empty);
  if (!description) return {};
  const Tensor y = poisoned_tensor({kept, x.dtype()});
  return {contender_for(description, {{DNNL_ARG_SRC, wrap(from, x)}, {DNNL_ARG_DST, wrap(to, y)}},
                        {y})};
}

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
  return {contender_for(description,
                        {{DNNL_ARG_SRC_0, wrap(layout(lhs), lhs)},
                         {DNNL_ARG_SRC_1, wrap(layout(rhs), rhs)},
                         {DNNL_ARG_DST, wrap(layout(y), y)}},
                        {y})};
}

}  // namespace

Peer onednn_peer() {
  const dnnl::version_t& version = *dnnl::version();
  return {fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch),
          [](const Workload& workload) {
            return std::visit([&](const auto& operation) { return prepare(workload, operation); },
                              workload.task.operation);
          }};
}

}  // namespace tarn::bench
