#include <array>
#include <optional>
#include <utility>

#include "bench/cpu/onednn_program.h"

namespace tarn::bench::onednn {
namespace {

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

/// The tensors are in the layout `given`, and the primitive runs in the layout `used`.
std::optional<Contender> prepare_pooling(const Workload& workload, const PlainPooling& plain,
                                         Tag given, Tag used) {
  const Task& task = workload.task;
  const PoolOptions& options = std::get<Pooling>(task.operation).options;
  const std::optional<algorithm> kind = algorithm_for(options, plain, task.pass);
  if (!kind) return std::nullopt;

  const auto laid_out = [&](const Dims& shape, Tag tag) {
    return memory::desc(dims_of(shape), type_of(task.dtype), tag);
  };
  const memory::desc x = laid_out(plain.input, used);
  const memory::desc y = laid_out(plain.output, used);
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

  const auto as_input = [&](const Tensor& tensor) {
    return wrap(laid_out(plain.input, given), tensor);
  };
  const auto as_output = [&](const Tensor& tensor) {
    return wrap(laid_out(plain.output, given), tensor);
  };
  Program program;
  Arguments saved;
  if (!forward.workspace_desc().is_zero()) {
    saved[DNNL_ARG_WORKSPACE] = program.allocate(forward.workspace_desc());
  }
  const Tensor output = poisoned_tensor({plain.output, task.dtype});
  program.add_with_reorders(forward, saved, DNNL_ARG_SRC, as_input(workload.operands[0]),
                            DNNL_ARG_DST, as_output(output));
  if (task.pass != Pass::backward) return program.contender(output);

  const dnnl::pooling_backward::primitive_desc backward(
      engine(), *kind, x, y, dims_of(plain.stride), dims_of(plain.kernel), gaps,
      dims_of(plain.pad_begin), pad_end, forward, attributes, allow_empty);
  if (!backward) return std::nullopt;
  program.run_as_preparation();
  const Tensor dx = poisoned_tensor(workload.result_types[0]);
  program.add_with_reorders(backward, saved, DNNL_ARG_DIFF_DST, as_output(workload.dy),
                            DNNL_ARG_DIFF_SRC, as_input(dx));
  return program.contender(dx);
}

/// Pairs of the tensors' layout and the primitive's.
std::vector<std::pair<Tag, Tag>> layouts_to_try(const Pooling& pooling, DType dtype) {
  const auto rank = static_cast<std::size_t>(pooling.shape.size() - 3);
  const Tag first = std::array{Tag::ncw, Tag::nchw, Tag::ncdhw}[rank];
  const Tag last = std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[rank];
  const Tag by_8 = std::array{Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c}[rank];
  const Tag by_16 = std::array{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}[rank];
  // Its fast kernels take blocks of a vector's width, or for integers channels-last.
  const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  const bool is_wide = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & avx512) == avx512;
  const Tag fastest = !is_floating(dtype) ? last : is_wide ? by_16 : by_8;
  if (pooling.channels == Channels::first) return {{first, first}, {first, fastest}};
  if (pooling.channels == Channels::blocked && is_wide) return {{last, last}, {by_16, by_16}};
  return {{last, last}};
}

}  // namespace

std::vector<Contender> prepare(const Workload& workload, const Pooling& pooling) {
  std::vector<Contender> contenders;
  for (const auto& [given, used] : layouts_to_try(pooling, workload.task.dtype)) {
    if (auto contender = prepare_pooling(workload, PlainPooling(pooling), given, used)) {
      contenders.push_back(std::move(*contender));
    }
  }
  return contenders;
}

}  // namespace tarn::bench::onednn
