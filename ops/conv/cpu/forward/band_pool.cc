#include "ops/conv/cpu/forward/band_pool.h"

#include <algorithm>

#include "graph/launch.h"
#include "ops/pooling/plan.h"
#include "tarn/ops/registry.h"

namespace tarn::cpu {
namespace {

/// How much of the end pad the windows up to `output` reach. Negative if they stop short of it.
std::int64_t end_pad(const pooling::Axis& axis, std::int64_t output) {
  return std::min(axis.pad_end, axis.origin(output) + axis.kernel - axis.in);
}

}  // namespace

bool has_plain_windows(const pooling::Geometry& geometry) {
  return std::ranges::all_of(geometry.axes, [](const pooling::Axis& axis) {
    return !axis.adaptive && axis.dilation == 1 && axis.pad_end >= 0 && axis.window(0).taps() > 0 &&
           axis.window(axis.out - 1).taps() > 0;
  });
}

bool BandPool::takes(const PoolOptions& options, const TensorType& input) {
  // A smaller plane stays in the cache anyway, and is better convolved together with others.
  constexpr std::int64_t fewest_cells = 256;
  constexpr std::int64_t highest_window = 4;
  if (input.shape.size() != 4 || options.convention == PoolConvention::same) return false;
  const pooling::Geometry geometry = pooling::make_geometry(options, input);
  return has_plain_windows(geometry) && geometry.input_cells() >= fewest_cells &&
         std::max(geometry.axes[1].kernel, geometry.axes[1].stride) <= highest_window;
}

BandPool::BandPool(const PoolOptions& options, const TensorType& input)
    : options_(options), geometry_(pooling::make_geometry(options, input)) {
  options_.kernel = {height().kernel, width().kernel};
  options_.stride = {height().stride, width().stride};
  options_.pad = options_.output_size = {};
  options_.global = false;
  // With pads cut to what the windows reach, this gives the same windows as any other.
  options_.convention = PoolConvention::full;
  options_.layout = Layout::channels_last(2);
}

Span BandPool::rows_under(Span pooled) const {
  const std::int64_t begin = std::max<std::int64_t>(height().origin(pooled.begin), 0);
  return {begin,
          std::min(height().origin(pooled.end() - 1) + height().kernel, height().in) - begin};
}

BandPool::Kind BandPool::kind_of(Span pooled, std::int64_t channels) const {
  const Span rows = rows_under(pooled);
  return {rows.size, rows.begin - height().origin(pooled.begin),
          std::max<std::int64_t>(end_pad(height(), pooled.end() - 1), 0), pooled.size, channels};
}

void BandPool::prepare(Span pooled, std::int64_t channels) {
  const Kind kind = kind_of(pooled, channels);
  if (kernels_.contains(kind)) return;
  options_.pad_begin = {kind[1], width().pad_begin};
  options_.pad_end = {kind[2], end_pad(width(), width().out - 1)};
  const Op& op = default_registry().at("Pooling");
  const Attributes attributes = options_;
  const std::array inputs{TensorType{{1, kind[0], width().in, channels}}};
  const std::array<Tensor, 1> values;
  const std::vector<TensorType> outputs = infer_concrete(op, attributes, inputs, values);
  std::vector requests(outputs.size(), Request::null);
  requests[pooling::values_output] = Request::write;
  kernels_[kind] = prepare_kernel(op, {attributes, inputs, outputs, requests, values});
}

std::size_t BandPool::scratch_bytes() const {
  std::size_t most = 0;
  for (const auto& [kind, kernel] : kernels_) most = std::max(most, kernel.scratch_bytes);
  return most;
}

void BandPool::run(Span pooled, std::int64_t channels, const float* from, float* to,
                   std::byte* scratch) const {
  const std::array<const void*, 1> inputs{from};
  const std::array<void*, 3> outputs{to};
  kernels_.at(kind_of(pooled, channels))
      .run({inputs, std::span(outputs).first(options_.type == PoolType::max ? 3 : 1), scratch});
}

}  // namespace tarn::cpu
