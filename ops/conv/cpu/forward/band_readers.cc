#include "ops/conv/cpu/forward/band_readers.h"

#include <algorithm>
#include <array>
#include <map>

#include "graph/launch.h"
#include "ops/conv/cpu/depthwise.h"
#include "ops/matmul/cpu/microkernel.h"
#include "ops/pooling/plan.h"
#include "tarn/ops/registry.h"

namespace tarn::cpu {
namespace {

using pooling::Axis;

/// How much of the end pad the windows up to `output` reach. Negative if they stop short of it.
std::int64_t end_pad(const Axis& axis, std::int64_t output) {
  return std::min(axis.pad_end, axis.origin(output) + axis.kernel - axis.in);
}

/// The axis of a problem that is just these rows.
Axis band_axis(const BandReader& reader, Span rows) {
  const Span input = reader.rows_under(rows);
  Axis axis = reader.height;
  axis.in = input.size;
  axis.out = rows.size;
  axis.pad_begin = input.begin - reader.height.origin(rows.begin);
  axis.pad_end = std::max<std::int64_t>(end_pad(reader.height, rows.end() - 1), 0);
  return axis;
}

/// Each kind of band is a small problem of its own for the pooling engine.
class PoolReader final : public BandReader {
 public:
  PoolReader(const PoolOptions& options, const pooling::Geometry& geometry)
      : BandReader(geometry.axes), options_(options) {
    options_.kernel = {height.kernel, width.kernel};
    options_.stride = {height.stride, width.stride};
    options_.pad = options_.output_size = {};
    options_.global = false;
    // With pads cut to what the windows reach, this gives the same windows as any other.
    options_.convention = PoolConvention::full;
  }

  std::size_t prepare(Span rows, std::int64_t channels) override {
    Step& step = steps_[kind_of(rows, channels)];
    if (!step.kernel.run) {
      step.pooled = step.scratch.add({rows.size, width.out, channels});
      step.kernel = pooling_kernel(band_axis(*this, rows), channels);
    }
    return step.scratch.bytes() + step.kernel.scratch_bytes;
  }

  void run(const Band& band) const override {
    const Step& step = steps_.at(kind_of(band.rows, band.channels));
    float* const pooled = band.to_step == band.channels ? band.to : step.pooled.in(band.scratch);
    const std::array<const void*, 1> inputs{band.from};
    const std::array<void*, 3> outputs{pooled};
    step.kernel.run({inputs, std::span(outputs).first(options_.type == PoolType::max ? 3 : 1),
                     band.scratch + step.scratch.bytes()});
    if (pooled == band.to) return;
    microkernel_.copy({pooled, band.rows.size * width.out, band.channels}, band.to, band.to_step);
  }

 private:
  struct Step {
    Kernel kernel;
    ScratchPlan scratch;
    /// For a result that is not dense.
    ScratchPart pooled;
  };

  using Kind = std::array<std::int64_t, 5>;
  Kind kind_of(Span rows, std::int64_t channels) const {
    const Axis axis = band_axis(*this, rows);
    return {axis.in, axis.out, axis.pad_begin, axis.pad_end, channels};
  }

  Kernel pooling_kernel(const Axis& rows, std::int64_t channels) const {
    PoolOptions options = options_;
    options.pad_begin = {rows.pad_begin, width.pad_begin};
    options.pad_end = {rows.pad_end, end_pad(width, width.out - 1)};
    const Op& op = default_registry().at("Pooling");
    const Attributes attributes = options;
    const std::array inputs{TensorType{{1, rows.in, width.in, channels}}};
    const std::array<Tensor, 1> values;
    const std::vector<TensorType> outputs = infer_concrete(op, attributes, inputs, values);
    std::vector requests(outputs.size(), Request::null);
    requests[pooling::values_output] = Request::write;
    return prepare_kernel(op, {attributes, inputs, outputs, requests, values});
  }

  const Microkernel& microkernel_ = microkernel();
  PoolOptions options_;
  std::map<Kind, Step> steps_;
};

class DepthwiseReader final : public BandReader {
 public:
  DepthwiseReader(const conv_plan::Plan& plan, const Activation& activation)
      : BandReader(plan.axes), plan_(plan), activation_(activation) {
    needs_all_channels = true;
  }

  void run(const Band& band) const override {
    conv_plan::Plan plan = plan_;
    plan.axes[1] = band_axis(*this, band.rows);
    kernels_.convolve(plan, {band.from, 0, 0, band.rows.size}, band.operands.weights, band.to,
                      band.to_step, activation_.epilogue(band.operands.bias, nullptr, 0));
    activation_.apply_formula(band.to, band.rows.size * width.out, band.channels, band.to_step);
  }

 private:
  conv_plan::Plan plan_;
  ActivationKernel activation_;
  DepthwiseKernels kernels_ = depthwise_kernels(plan_);
};

}  // namespace

bool has_plain_windows(std::span<const Axis> axes) {
  return std::ranges::all_of(axes, [](const Axis& axis) {
    return !axis.adaptive && axis.dilation == 1 && axis.pad_end >= 0 && axis.window(0).taps() > 0 &&
           axis.window(axis.out - 1).taps() > 0;
  });
}

bool suits_bands(std::span<const Axis, 3> axes) {
  // A smaller plane stays in the cache anyway, and is better convolved together with others.
  constexpr std::int64_t fewest_cells = 256;
  constexpr std::int64_t highest_window = 5;
  // Preparing goes through all the bands of a plane.
  constexpr std::int64_t most_rows = 1 << 20;
  return has_plain_windows(axes) && axes[1].in <= most_rows &&
         axes[1].in * axes[2].in >= fewest_cells &&
         std::max(axes[1].kernel, axes[1].stride) <= highest_window;
}

Span BandReader::rows_under(Span rows) const {
  const std::int64_t begin = std::max<std::int64_t>(height.origin(rows.begin), 0);
  return {begin, std::min(height.origin(rows.end() - 1) + height.kernel, height.in) - begin};
}

std::unique_ptr<BandReader> pool_reader(const PoolOptions& options, const TensorType& input) {
  return std::make_unique<PoolReader>(options, pooling::make_geometry(options, input));
}

std::unique_ptr<BandReader> depthwise_reader(const conv_plan::Plan& plan,
                                             const Activation& activation) {
  return std::make_unique<DepthwiseReader>(plan, activation);
}

}  // namespace tarn::cpu
