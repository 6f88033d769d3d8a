#include "tarn/ops/pooling_plan.h"

#include <array>
#include <map>

#include "core/buffer_checks.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "graph/launch.h"
#include "ops/pooling/plan.h"
#include "tarn/core/backend.h"
#include "tarn/core/error.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// The registered kernels, each prepared when it is first needed.
class PoolingPlan::Passes {
 public:
  Passes(const PoolOptions& options, const TensorType& input, const PlanOptions& where)
      : type(options.type), x(input), attributes_(options), where_(where) {
    where_.threads = resolve_threads(where.threads);
    outputs_ = with_context([] { return "Pooling"; },
                            [&] { return output_types(registry_.at("Pooling"), {x}); });
    layout_ = pooling::layout_of(options.layout, Shape(x.shape, x.layout));
    y = outputs_[pooling::values_output];
    if (type == PoolType::max) workspace = outputs_[pooling::workspace_output];
  }

  /// Scratch is released in the default stream's order, which a caller's stream need not follow.
  ~Passes() {
    if (!has_scratch_on_stream_) return;
    try {
      Backend::of(where_.device).synchronize(where_.stream);
    } catch (const Error&) {
      // A device that has failed runs nothing more, so its memory can go.
    }
  }

  void forward(const Tensor& input, const Tensor& output, Request request, const Tensor& indices,
               const Tensor& choices) {
    const auto wanted = [](const Tensor& tensor) {
      return tensor.defined() && tensor.size() > 0 ? Request::write : Request::null;
    };
    if (indices.defined() && type != PoolType::max) fail("only max pooling has indices");
    check("x", input, x);
    if (request != Request::null) check("y", output, y);
    if (indices.defined()) check("indices", indices, outputs_[pooling::indices_output]);
    if (choices.defined()) check("workspace", choices, workspace);
    run("Pooling", {&x}, {input}, {output, indices, choices},
        {request, wanted(indices), wanted(choices)});
  }

  void backward(const Tensor& dy, const Tensor& input, const Tensor& output, const Tensor& dx,
                Request request) {
    if (request == Request::null) return;
    if (input.defined()) {
      check("x", input, x);
      check("y", output, y);
    } else if (type == PoolType::max || type == PoolType::lp) {
      fail("the backward pass of {} pooling needs x and y{}", TextCodec<PoolType>::print(type),
           type == PoolType::max ? ", or the workspace" : "");
    }
    check("dy", dy, y);
    check("dx", dx, x);
    run("PoolingBackward", {&y, &x, &y}, {dy, input, output}, {dx}, {request});
  }

  void backward_from_workspace(const Tensor& dy, const Tensor& choices, const Tensor& dx,
                               Request request) {
    if (request == Request::null) return;
    check("dy", dy, y);
    check("workspace", choices, workspace);
    check("dx", dx, x);
    run("MaxPoolingBackward", {&y, &x, &workspace}, {dy, {}, choices}, {dx}, {request});
  }

  PoolType type;
  TensorType x;
  TensorType y;
  TensorType workspace{{0}, DType::uint8};

 private:
  using Tensors = std::array<Tensor, 3>;
  using Requests = std::array<Request, 3>;

  struct Prepared {
    Kernel kernel;
    Tensor scratch;
  };

  std::vector<TensorType> output_types(const Op& op, const std::vector<TensorType>& inputs) const {
    return infer_concrete(op, attributes_, inputs, std::vector<Tensor>(inputs.size()));
  }

  void check(const char* name, const Tensor& given, const TensorType& wanted) const {
    // The plan's types may name no layout, but it has taken them to have one.
    const bool layout_fits = given.layout().empty() || given.layout() == layout_;
    if (can_hold(given.type(), wanted) && layout_fits && given.device() == where_.device) return;
    fail("PoolingPlan for {}: {} must be {} on {}, but is {} on {}", layout_, name, wanted,
         where_.device, given.type(), given.device());
  }

  Prepared prepare(const Op& op, std::initializer_list<const TensorType*> input_types,
                   const Requests& requests) {
    std::vector<TensorType> inputs;
    for (const TensorType* input : input_types) inputs.push_back(*input);
    const std::vector<TensorType> outputs = output_types(op, inputs);
    Kernel kernel =
        prepare_kernel(op, {attributes_, inputs, outputs, std::span(requests).first(outputs.size()),
                            std::vector<Tensor>(inputs.size()), where_.device, where_.threads});
    if (kernel.scratch_bytes == 0) return {std::move(kernel), {}};
    Tensor scratch = bytes_on(where_.device, kernel.scratch_bytes);
    if (where_.stream != nullptr) {
      // New memory is ready in the default stream's order.
      Backend::of(where_.device).synchronize(nullptr);
      has_scratch_on_stream_ = true;
    }
    return {std::move(kernel), std::move(scratch)};
  }

  void run(std::string_view op, std::initializer_list<const TensorType*> input_types,
           const Tensors& inputs, const Tensors& outputs, const Requests& requests) {
    std::array<const void*, 3> input_pointers{};
    std::array<void*, 3> output_pointers{};
    for (std::size_t i = 0; i < 3; ++i) {
      if (inputs[i].defined()) input_pointers[i] = inputs[i].raw_data();
      if (!outputs[i].defined() || requests[i] == Request::null) continue;
      output_pointers[i] = outputs[i].raw_data();
      for (std::size_t other = 0; other < 3; ++other) {
        if (overlap(outputs[i], inputs[other]) ||
            (other < i && overlap(outputs[i], outputs[other]))) {
          fail("PoolingPlan: an output overlaps another tensor of the call");
        }
      }
    }

    auto found = prepared_.find({op, requests});
    if (found == prepared_.end()) {
      Prepared fresh = with_context(
          [&] { return op; }, [&] { return prepare(registry_.at(op), input_types, requests); });
      found = prepared_.emplace(std::pair(op, requests), std::move(fresh)).first;
    }
    const auto& [kernel, scratch] = found->second;
    if (!kernel.run) return;
    Backend::of(where_.device).activate();
    void* const memory = scratch.defined() ? scratch.raw_data() : nullptr;
    kernel.run({input_pointers, output_pointers, static_cast<std::byte*>(memory), where_.stream});
  }

  const Registry& registry_ = default_registry();
  Attributes attributes_;
  PlanOptions where_;
  Layout layout_;
  std::vector<TensorType> outputs_;
  std::map<std::pair<std::string_view, Requests>, Prepared> prepared_;
  bool has_scratch_on_stream_ = false;
};

PoolingPlan::PoolingPlan(const PoolOptions& options, const TensorType& input,
                         const PlanOptions& where)
    : passes_(std::make_unique<Passes>(options, input, where)) {}

PoolingPlan::PoolingPlan(PoolingPlan&&) noexcept = default;
PoolingPlan& PoolingPlan::operator=(PoolingPlan&&) noexcept = default;
PoolingPlan::~PoolingPlan() = default;

const TensorType& PoolingPlan::input_type() const { return passes_->x; }
const TensorType& PoolingPlan::output_type() const { return passes_->y; }
const TensorType& PoolingPlan::workspace_type() const { return passes_->workspace; }

void PoolingPlan::forward(const Tensor& x, const Tensor& y, Request request) {
  passes_->forward(x, y, request, {}, {});
}

void PoolingPlan::forward(const Tensor& x, const Tensor& y, const Tensor& workspace,
                          Request request) {
  passes_->forward(x, y, request, {}, workspace);
}

void PoolingPlan::forward_with_indices(const Tensor& x, const Tensor& y, const Tensor& indices) {
  passes_->forward(x, y, Request::write, indices, {});
}

void PoolingPlan::backward(const Tensor& dy, const Tensor& dx, Request request) {
  passes_->backward(dy, {}, {}, dx, request);
}

void PoolingPlan::backward(const Tensor& dy, const Tensor& workspace, const Tensor& dx,
                           Request request) {
  if (passes_->type != PoolType::max) return backward(dy, dx, request);
  passes_->backward_from_workspace(dy, workspace, dx, request);
}

void PoolingPlan::backward(const Tensor& dy, const Tensor& x, const Tensor& y, const Tensor& dx,
                           Request request) {
  passes_->backward(dy, x, y, dx, request);
}

}  // namespace tarn
