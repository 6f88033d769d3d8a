#include "ops/conv/cpu/forward/filters.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/prefetch.h"

namespace tarn::cpu {
namespace {

constexpr std::int64_t plane_taps = 9;

}  // namespace

FilterPacker::FilterPacker(const Filters& filters, Algorithm algorithm, int threads)
    : filters_(filters),
      algorithm_(algorithm),
      transforms_(winograd_transforms(algorithm)),
      filter_step_(filters.taps * (filters.is_transposed ? 1 : filters.in_channels)),
      channel_step_(filters.taps * (filters.is_transposed ? filters.out_channels : 1)),
      threads_(threads_for(16 * packed_size(), threads)) {}

std::int64_t FilterPacker::packed_size() const {
  const auto [groups, out_channels, in_channels, taps, is_transposed] = filters_;
  if (algorithm_ == Algorithm::depthwise) return taps * groups * out_channels;
  if (algorithm_ == Algorithm::direct)
    return groups * kernel_.packed_size(taps * in_channels, out_channels);
  return winograd_blocks().size();
}

FilterBlocks FilterPacker::winograd_blocks() const {
  return {filters_.out_channels, filters_.taps / plane_taps * filters_.in_channels,
          points_of(algorithm_), kernel_.panel_width};
}

void FilterPacker::pack(const float* weights, float* packed) const {
  const std::int64_t filters = filters_.out_channels, depth = filters_.taps * filters_.in_channels;
  if (algorithm_ == Algorithm::depthwise) {
    const Span all{0, filters_.groups * filters};
    return copy_taps({weights, all}, 0, {0, filters_.taps}, packed, all.size);
  }
  const std::int64_t width = kernel_.panel_width, panels = ceil_div(filters, width);
  parallel_for(filters_.groups * panels, threads_, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t index = begin; index < end; ++index) {
      const std::int64_t first = index % panels * width;
      const Panel panel{weights + index / panels * filters * depth + first * filter_step_,
                        {first, std::min(width, filters - first)}};
      if (algorithm_ == Algorithm::direct) {
        pack_direct(panel, packed + index * width * depth);
      } else {
        pack_winograd(panel, packed);
      }
    }
  });
}

void FilterPacker::copy_taps(const Panel& panel, std::int64_t channel, Span taps, float* to,
                             std::int64_t step) const {
  if (filters_.is_transposed) {
    taps.begin = filters_.taps - taps.end();
    to += (taps.size - 1) * step;
    step = -step;
  }
  kernel_.copy({panel.weights + channel * channel_step_ + taps.begin, taps.size, panel.filters.size,
                1, filter_step_},
               to, step);
}

void FilterPacker::pack_direct(const Panel& panel, float* to) const {
  const std::int64_t channels = filters_.in_channels, width = kernel_.panel_width;
  if (filters_.taps == 1) {
    return kernel_.pack({panel.weights, channels, panel.filters.size, channel_step_, filter_step_},
                        to);
  }
  if (panel.filters.size < width) std::fill_n(to, filters_.taps * channels * width, 0.0F);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    copy_taps(panel, channel, {0, filters_.taps}, to + channel * width, channels * width);
  }
}

void FilterPacker::pack_winograd(const Panel& panel, float* packed) const {
  const std::int64_t channels = filters_.in_channels, width = kernel_.panel_width;
  const FilterBlocks blocks = winograd_blocks();
  std::int64_t block = 0;
  while (blocks.filters_of(block).end() <= panel.filters.begin) ++block;
  float* to = packed + blocks.offset(block, panel.filters.begin);
  for_each_span({0, filters_.taps}, plane_taps, [&](Span plane) {
    transform_plane(panel, {0, channels}, plane, to, blocks.point_step(block));
    to += channels * width;
  });
}

void FilterPacker::transform_plane(const Panel& panel, Span channels, Span plane, float* to,
                                   std::int64_t point_step) const {
  const std::int64_t width = kernel_.panel_width;
  float taps[plane_taps * FilterBlocks::most_filters] = {};
  for (std::int64_t channel = channels.begin; channel < channels.end(); ++channel, to += width) {
    copy_taps(panel, channel, plane, taps, width);
    transforms_.weights(taps, width, to, point_step);
  }
}

void FilterPacker::transform(const float* weights, Span filters, Span channels, float* to,
                             std::int64_t point_step) const {
  transform_plane({weights + filters.begin * filter_step_, filters}, channels, {0, plane_taps}, to,
                  point_step);
}

void FilterPacker::prefetch(const float* weights, Span filters, Span channels, std::int64_t part,
                            std::int64_t parts) const {
  weights += filters.begin * filter_step_ + channels.begin * channel_step_;
  const std::int64_t step = std::max(filter_step_, channel_step_);
  const std::int64_t length = (filters_.is_transposed ? filters.size : channels.size) * plane_taps;
  const Span lines = part_of(filters.size * channels.size * plane_taps, parts, part, line_floats);
  std::int64_t run = lines.begin / length, at = lines.begin % length;
  for (std::int64_t done = 0; done < lines.size; done += line_floats, at += line_floats) {
    if (at >= length) at -= length, ++run;
    prefetch_to_read(address_past(weights, run * step + at));
  }
}

}  // namespace tarn::cpu
