// Conv and its gradients through cuDNN.

#include <cudnn.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "core/fail.h"
#include "ops/conv/cuda/kernels.h"
#include "ops/conv/cuda/padding.h"
#include "ops/cuda/libraries.h"
#include "ops/steps.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/rearrange.h"

namespace tarn::gpu {
namespace {

using conv_plan::Pass;
using conv_plan::Plan;

// Deterministic, and plain sums of products: FFT and Winograd lose digits, and let one inf spoil
// outputs whose windows do not hold it.
constexpr auto forward_algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
constexpr auto general_forward_algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
constexpr auto input_gradient_algorithm = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
constexpr auto weight_gradient_algorithm = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

void check_cudnn(cudnnStatus_t status, const char* action) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cannot {}: {}", action, cudnnGetErrorString(status));
}

/// Whether cuDNN takes the problem that it was asked about. Throws for any other failure.
bool is_accepted(cudnnStatus_t status) {
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM) return false;
  check_cudnn(status, "plan a convolution");
  return true;
}

cudnnHandle_t create_handle() {
  cudnnHandle_t handle = nullptr;
  check_cudnn(cudnnCreate(&handle), "start cuDNN");
  return handle;
}

template <class Struct>
std::shared_ptr<Struct> make_descriptor(cudnnStatus_t (*create)(Struct**),
                                        cudnnStatus_t (*destroy)(Struct*)) {
  Struct* descriptor = nullptr;
  check_cudnn(create(&descriptor), "make a cuDNN descriptor");
  return {descriptor, destroy};
}

cudnnDataType_t cudnn_type(DType dtype) {
  switch (dtype) {
    case DType::float64: return CUDNN_DATA_DOUBLE;
    case DType::float16: return CUDNN_DATA_HALF;
    case DType::bfloat16: return CUDNN_DATA_BFLOAT16;
    default: return CUDNN_DATA_FLOAT;
  }
}

cudnnMathType_t math_type(DType dtype, bool allow_tf32) {
  if (is_half(dtype)) return CUDNN_TENSOR_OP_MATH;
  // cuDNN's default rounds float32 to TF32, but never to a half.
  return dtype == DType::float32 && allow_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
}

/// Whether no tensor is empty, and every number fits cuDNN's 32 bits.
bool fits_cudnn(const Plan& plan) {
  constexpr double most = std::numeric_limits<int>::max();
  const auto groups = static_cast<double>(plan.groups);
  const auto in_channels = static_cast<double>(plan.in_channels);
  const auto out_channels = static_cast<double>(plan.out_channels);
  double x = static_cast<double>(plan.batch) * groups * in_channels;
  double y = static_cast<double>(plan.batch) * groups * out_channels;
  double weights = groups * in_channels * out_channels;
  for (const pooling::Axis& axis : plan.axes) {
    if (static_cast<double>(axis.in + 2 * axis.pad_begin + axis.stride) > most) return false;
    x *= static_cast<double>(axis.in);
    y *= static_cast<double>(axis.out);
    weights *= static_cast<double>(axis.kernel);
  }
  return std::min({x, y, weights}) > 0 && std::max({x, y, weights}) <= most;
}

/// Whether a padded copy would be far larger than the input and all that its windows read, as it is
/// for a vast dilation or stride.
bool is_mostly_gaps(const Plan& plan, const Plan& padded) {
  return padded.input_cells() / 16 > plan.input_cells() + plan.output_cells() * plan.taps();
}

/// One pass of a convolution that pads evenly, described to cuDNN.
class Convolution {
 public:
  Convolution(Pass pass, const Plan& plan, const KernelSpec& spec)
      : pass_(pass),
        plan_(plan),
        device_(spec.device),
        math_(math_type(plan.dtype, spec.allow_tf32)) {
    // cuDNN takes 2 or 3 spatial axes.
    const pooling::Axis& depth = plan.axes[0];
    axes_ = depth.in == 1 && depth.out == 1 && depth.extent() == 1 && depth.pad_begin == 0 ? 2 : 3;
    is_supported_ = describe() && find_algorithm();
  }

  bool is_supported() const { return is_supported_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Of `x`, `weights` and `y`, the pass writes one, or its gradient, and reads the other two.
  void run(void* x, void* weights, void* y, bool add, void* workspace, Stream stream) const {
    const cudnnHandle_t handle = handle_of_this_thread(device_, create_handle);
    check_cudnn(cudnnSetStream(handle, static_cast<cudaStream_t>(stream)), "set cuDNN's stream");
    const void* const alpha = scale_factor(plan_.dtype, true);
    const void* const beta = scale_factor(plan_.dtype, add);
    if (pass_ == Pass::forward) {
      check_cudnn(cudnnConvolutionForward(handle, alpha, x_.get(), x, weights_.get(), weights,
                                          windows_.get(), forward_algorithm_, workspace,
                                          workspace_bytes_, beta, y_.get(), y),
                  "run a convolution");
    } else if (pass_ == Pass::input_gradient) {
      check_cudnn(cudnnConvolutionBackwardData(handle, alpha, weights_.get(), weights, y_.get(), y,
                                               windows_.get(), input_gradient_algorithm, workspace,
                                               workspace_bytes_, beta, x_.get(), x),
                  "compute the gradient of a convolution's input");
    } else {
      check_cudnn(
          cudnnConvolutionBackwardFilter(handle, alpha, x_.get(), x, y_.get(), y, windows_.get(),
                                         weight_gradient_algorithm, workspace, workspace_bytes_,
                                         beta, weights_.get(), weights),
          "compute the gradient of a convolution's weights");
    }
  }

 private:
  using Member = std::int64_t pooling::Axis::*;

  /// `first`, then a value for each spatial axis.
  std::vector<int> list(Member member, std::initializer_list<std::int64_t> first = {}) const {
    std::vector<int> values(first.begin(), first.end());
    for (int i = 3 - axes_; i < 3; ++i) values.push_back(static_cast<int>(plan_.axes[i].*member));
    return values;
  }

  bool describe_tensor(cudnnTensorDescriptor_t tensor, std::int64_t channels, Member size) const {
    const std::vector<int> sizes = list(size, {plan_.batch, plan_.groups * channels});
    std::vector<int> strides(sizes.size(), 1);
    const AxisOrder order =
        plan_.channels_last ? AxisOrder::channels_last(axes_ + 2) : AxisOrder::plain(axes_ + 2);
    for (int i = order.rank() - 1; i > 0; --i) {
      strides.data()[order[i - 1]] = strides.data()[order[i]] * sizes.data()[order[i]];
    }
    return is_accepted(cudnnSetTensorNdDescriptor(tensor, cudnn_type(plan_.dtype), axes_ + 2,
                                                  sizes.data(), strides.data()));
  }

  bool describe() const {
    using pooling::Axis;
    const auto filter = list(&Axis::kernel, {plan_.groups * plan_.out_channels, plan_.in_channels});
    const auto sum_type = plan_.dtype == DType::float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const auto format = plan_.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    return describe_tensor(x_.get(), plan_.in_channels, &Axis::in) &&
           describe_tensor(y_.get(), plan_.out_channels, &Axis::out) &&
           is_accepted(cudnnSetFilterNdDescriptor(weights_.get(), cudnn_type(plan_.dtype), format,
                                                  axes_ + 2, filter.data())) &&
           is_accepted(cudnnSetConvolutionNdDescriptor(
               windows_.get(), axes_, list(&Axis::pad_begin).data(), list(&Axis::stride).data(),
               list(&Axis::dilation).data(), CUDNN_CROSS_CORRELATION, sum_type)) &&
           is_accepted(
               cudnnSetConvolutionGroupCount(windows_.get(), static_cast<int>(plan_.groups))) &&
           is_accepted(cudnnSetConvolutionMathType(windows_.get(), math_));
  }

  bool find_algorithm() {
    const cudnnHandle_t handle = handle_of_this_thread(device_, create_handle);
    if (pass_ == Pass::input_gradient) {
      return is_accepted(cudnnGetConvolutionBackwardDataWorkspaceSize(
          handle, weights_.get(), y_.get(), windows_.get(), x_.get(), input_gradient_algorithm,
          &workspace_bytes_));
    }
    if (pass_ == Pass::weight_gradient) {
      return is_accepted(cudnnGetConvolutionBackwardFilterWorkspaceSize(
          handle, x_.get(), y_.get(), windows_.get(), weights_.get(), weight_gradient_algorithm,
          &workspace_bytes_));
    }
    const auto try_algorithm = [&](cudnnConvolutionFwdAlgo_t algorithm) {
      forward_algorithm_ = algorithm;
      return is_accepted(cudnnGetConvolutionForwardWorkspaceSize(handle, x_.get(), weights_.get(),
                                                                 windows_.get(), y_.get(),
                                                                 algorithm, &workspace_bytes_));
    };
    return try_algorithm(forward_algorithm) || try_algorithm(general_forward_algorithm);
  }

  Pass pass_;
  Plan plan_;
  Device device_;
  cudnnMathType_t math_;
  int axes_ = 3;
  std::shared_ptr<cudnnTensorStruct> x_ =
      make_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  std::shared_ptr<cudnnTensorStruct> y_ =
      make_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  std::shared_ptr<cudnnFilterStruct> weights_ =
      make_descriptor(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  std::shared_ptr<cudnnConvolutionStruct> windows_ =
      make_descriptor(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  cudnnConvolutionFwdAlgo_t forward_algorithm_ = forward_algorithm;
  std::size_t workspace_bytes_ = 0;
  bool is_supported_ = false;
};

/// A call's tensors by their place in the forward pass. cuDNN writes only the call's output.
struct Operands {
  Operands(Pass pass, const KernelCall& call) {
    const auto input = [&](std::size_t index) { return const_cast<void*>(call.inputs[index]); };
    const bool is_forward = pass == Pass::forward;
    x = pass == Pass::input_gradient ? call.outputs[0] : input(is_forward ? 0 : 1);
    weights = pass == Pass::weight_gradient ? call.outputs[0] : input(is_forward ? 1 : 2);
    y = is_forward ? call.outputs[0] : input(0);
    bias = is_forward && call.inputs.size() > 2 ? input(2) : nullptr;
  }

  /// cuDNN's kernels load 16 bytes at a time.
  bool are_aligned() const {
    const auto address = [](const void* data) { return reinterpret_cast<std::uintptr_t>(data); };
    return (address(x) | address(weights) | address(y)) % 16 == 0;
  }

  void* x;
  void* weights;
  void* y;
  const void* bias;
};

Kernel prepare_channels_first(Pass pass, const Plan& plan, const KernelSpec& spec,
                              const Kernel& fallback) {
  const bool copies_x = !std::ranges::all_of(plan.axes, pads_evenly);
  const Plan even = copies_x ? with_padded_input(plan) : plan;
  if (!fits_cudnn(even) || is_mostly_gaps(plan, even)) return fallback;
  const Convolution convolution(pass, even, spec);
  if (!convolution.is_supported()) return fallback;

  const bool add = spec.requests[0] == Request::add;
  const std::size_t copy_offset = round_up(convolution.workspace_bytes(), library_alignment);
  const TensorType copy{{copies_x, even.batch, even.groups, even.in_channels, even.input_cells()},
                        plan.dtype};
  const auto run = [=](const KernelCall& call) {
    const Operands given(pass, call);
    if (!given.are_aligned()) return fallback.run(call);
    std::byte* const workspace = align_for_library(call.scratch);
    void* const x = copies_x ? workspace + copy_offset : given.x;
    if (copies_x && pass == Pass::input_gradient) {
      convolution.run(x, given.weights, given.y, /*add=*/false, workspace, call.stream);
      return move_planes(cropping_move(plan, add), x, given.x, call.stream);
    }
    if (copies_x) move_planes(padding_move(plan), given.x, x, call.stream);
    if (given.bias != nullptr) spread_bias(plan, given.bias, given.y, add, call.stream);
    convolution.run(x, given.weights, given.y, add || given.bias != nullptr, workspace,
                    call.stream);
  };
  return {.run = run,
          .name = copies_x ? "cuDNN, padded copy" : "cuDNN",
          .scratch_bytes = library_alignment + copy_offset + copy.bytes()};
}

/// Beside channels-last tensors, cuDNN wants weights that are channels-last too. They, or their
/// gradient, go through a copy.
Kernel prepare_channels_last(Pass pass, const Plan& plan, const KernelSpec& spec,
                             const Kernel& fallback) {
  if (!std::ranges::all_of(plan.axes, pads_evenly) || !fits_cudnn(plan)) return fallback;
  const Convolution convolution(pass, plan, spec);
  if (!convolution.is_supported()) return fallback;

  const bool add = spec.requests[0] == Request::add;
  const bool writes_weights = pass == Pass::weight_gradient;
  TensorType source{{plan.groups * plan.out_channels, plan.in_channels, plan.taps()}, plan.dtype};
  if (writes_weights) std::swap(source.shape[1], source.shape[2]);
  const Kernel move = prepare_step("Transpose", TransposeOptions{{0, 2, 1}}, {&source, 1},
                                   writes_weights ? spec.requests[0] : Request::write, spec);
  const std::size_t copy_offset =
      round_up(std::max(convolution.workspace_bytes(), move.scratch_bytes), library_alignment);
  const auto run = [=](const KernelCall& call) {
    const Operands given(pass, call);
    if (!given.are_aligned()) return fallback.run(call);
    std::byte* const workspace = align_for_library(call.scratch);
    void* const copy = workspace + copy_offset;
    const auto transpose = [&](const void* from, void* to) {
      move.run({{&from, 1}, {&to, 1}, workspace, call.stream});
    };
    if (!writes_weights) transpose(given.weights, copy);
    if (given.bias != nullptr) spread_bias(plan, given.bias, given.y, add, call.stream);
    convolution.run(given.x, copy, given.y, !writes_weights && (add || given.bias != nullptr),
                    workspace, call.stream);
    if (writes_weights) transpose(copy, given.weights);
  };
  return {.run = run,
          .name = "cuDNN, channels-last",
          .scratch_bytes =
              std::max(library_alignment + copy_offset + source.bytes(), fallback.scratch_bytes)};
}

}  // namespace

Kernel prepare_cudnn_conv(Pass pass, const Plan& plan, const KernelSpec& spec,
                          const Kernel& fallback) {
  return (plan.channels_last ? prepare_channels_last : prepare_channels_first)(pass, plan, spec,
                                                                               fallback);
}

}  // namespace tarn::gpu
