// Direct convolution. Each output cell is a row of the microkernel, and each tap a segment of its
// depth, so no patch is ever copied. Only padding needs a copy: of the input under a few rows.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/memory_check.h"
#include "ops/conv/cpu/forward/method.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;
using pooling::Axis;

/// How the cells that some outputs read along one axis lie, in x or in its copy.
struct Reach {
  /// In x itself.
  explicit Reach(const Axis& axis)
      : size(axis.in), output_step(axis.stride), tap_step(axis.dilation) {}

  /// In a copy, which keeps the gaps of a stride or a dilation unless that takes more room.
  Reach(const Axis& axis, std::int64_t outputs) : Reach(axis) {
    size = (outputs - 1) * axis.stride + axis.extent();
    is_by_tap = outputs * axis.kernel < size;
    if (!is_by_tap) return;
    size = outputs * axis.kernel;
    output_step = 1;
    tap_step = outputs;
  }

  /// The input cell at a position of the copy, or -1 for padding.
  std::int64_t source(const Axis& axis, std::int64_t first_output, std::int64_t position) const {
    const std::int64_t cell =
        axis.origin(first_output) +
        (is_by_tap ? position % tap_step * axis.stride + position / tap_step * axis.dilation
                   : position);
    return cell >= 0 && cell < axis.kept() ? cell : -1;
  }

  std::int64_t size;
  std::int64_t output_step;
  std::int64_t tap_step;
  bool is_by_tap = false;
};

/// Cells of the copy that follow each other in the input too, or that are all padding.
struct Run {
  std::int64_t source;
  std::int64_t size;

  bool absorb(const Run& next) {
    const bool continues = source < 0 ? next.source < 0 : next.source == source + size;
    if (continues) size += next.size;
    return continues;
  }
};

bool stays_inside(const Axis& axis) {
  return axis.pad_begin == 0 && axis.origin(axis.out - 1) + axis.extent() <= axis.kept();
}

/// Whole planes, or some rows of one.
struct Rows {
  Span planes;
  Span rows;
};

class Direct final : public Method {
 public:
  Direct(const Plan& problem, const Activation& activation, std::vector<std::int64_t> pieces)
      : Method(problem, activation), pieces_(std::move(pieces)) {
    const auto& [depth, height, width] = plan.axes;
    channel_unit = plan.groups == 1 ? kernel_.panel_width : plan.out_channels;
    choose_band();
    is_staged_ = !pieces_.empty() || depth.in > 1 || !std::ranges::all_of(plan.axes, stays_inside);
    if (is_staged_) {
      rows_ = Reach(height, band_rows_);
      columns_ = Reach(width, width.out);
    }
    // The lists below have an entry for each column, and a pad alone can make those any number.
    constexpr std::int64_t most_columns = 1 << 24;
    if (columns_.size > most_columns) {
      fail("a padded row of {} cells is above the limit of 2^24", columns_.size);
    }
    held_bytes = band_planes_ * band_rows_ * width.out * sizeof(std::int64_t) +
                 plan.taps() * sizeof(Segment);
    require_memory(static_cast<double>(held_bytes), "the table of a convolution's windows");
    if (is_staged_) {
      copy_ = scratch.add({band_planes_, depth.kernel, rows_.size, columns_.size, channels_});
      list_runs();
    }
    list_cells();
    list_taps();
  }

  void compute(const Work& work) const override {
    const std::int64_t height = plan.axes[1].out;
    for (std::int64_t line = work.items.begin; line < work.items.end();) {
      const std::int64_t left = work.items.end() - line, row = line % height;
      Rows band{{line / height, 1}, {row, part_size(std::min(left, height - row), band_rows_)}};
      if (band.rows.size == height) band.planes.size = std::min(band_planes_, left / height);
      convolve(work, band, line * plan.axes[2].out - work.first_cell);
      line += band.planes.size * band.rows.size;
    }
  }

 private:
  /// The input of a band stays in the L2 cache while all weights pass by.
  void choose_band() {
    const auto& [depth, height, width] = plan.axes;
    const std::int64_t cell_size = channels_ * depth.kernel *
                                   std::min(height.stride, height.kernel) *
                                   std::min(width.stride, width.kernel);
    band_cells_ = std::clamp<std::int64_t>((48 << 10) / (cell_size + 1), 60, 120);
    enough_items = ceil_div(band_cells_, width.out);
    band_rows_ = std::min(enough_items, height.out);
    band_planes_ = std::clamp<std::int64_t>(enough_items / height.out, 1, plan.batch * depth.out);
  }

  void list_runs() {
    for (std::int64_t position = 0; position < columns_.size; ++position) {
      const Run cell{columns_.source(plan.axes[2], 0, position), 1};
      if (runs_.empty() || !runs_.back().absorb(cell)) runs_.push_back(cell);
    }
  }

  std::int64_t offset(std::int64_t layer, std::int64_t row, std::int64_t column) const {
    return ((layer * rows_.size + row) * columns_.size + column) * channels_;
  }

  void list_cells() {
    for (std::int64_t plane = 0; plane < band_planes_; ++plane) {
      for (std::int64_t row = 0; row < band_rows_; ++row) {
        for (std::int64_t column = 0; column < plan.axes[2].out; ++column) {
          cells_.push_back(offset(plane * plan.axes[0].kernel, row * rows_.output_step,
                                  column * columns_.output_step));
        }
      }
    }
  }

  void list_taps() {
    const auto& [depth, height, width] = plan.axes;
    const bool joins_columns = plan.groups == 1 && columns_.tap_step == 1;
    const std::int64_t joined = joins_columns ? width.kernel : 1;
    segment_depth_ = joined * plan.in_channels;
    for (std::int64_t tap = 0; tap < plan.taps(); tap += joined) {
      const std::int64_t line = tap / width.kernel;
      taps_.push_back({offset(line / height.kernel, line % height.kernel * rows_.tap_step,
                              tap % width.kernel * columns_.tap_step),
                       tap * plan.in_channels * kernel_.panel_width});
    }
  }

  /// Returns the end of what it wrote.
  float* copy_run(const Source& x, const Run& run, float* to) const {
    float* const end = to + run.size * channels_;
    if (run.source < 0) {
      std::fill(to, end, 0.0F);
    } else if (pieces_.empty()) {
      std::copy_n(static_cast<const float*>(x.pieces[0]) + run.source * channels_, end - to, to);
    } else {
      std::int64_t channel = 0;
      for (std::size_t i = 0; i < pieces_.size(); channel += pieces_[i++]) {
        const float* const from = static_cast<const float*>(x.pieces[i]) + run.source * pieces_[i];
        kernel_.copy_rectified({from, run.size, pieces_[i]}, x.scale + channel, x.shift + channel,
                               to + channel, channels_);
      }
    }
    return end;
  }

  void stage(const Source& x, const Rows& band, float* to) const {
    const auto& [depth, height, width] = plan.axes;
    const Reach layers(depth, 1);
    const std::int64_t unused_rows =
        rows_.is_by_tap ? 0 : (band_rows_ - band.rows.size) * height.stride;
    Run pending{-1, 0};
    for (std::int64_t plane = band.planes.begin; plane < band.planes.end(); ++plane) {
      for (std::int64_t tap = 0; tap < depth.kernel; ++tap) {
        const std::int64_t layer = layers.source(depth, plane % depth.out, tap);
        const std::int64_t first_line = (plane / depth.out * depth.in + layer) * height.in;
        for (std::int64_t i = 0; i < rows_.size; ++i) {
          const bool is_used = layer >= 0 && i < rows_.size - unused_rows;
          const std::int64_t row = is_used ? rows_.source(height, band.rows.begin, i) : -1;
          for (Run run : runs_) {
            run.source =
                row < 0 || run.source < 0 ? -1 : (first_line + row) * width.in + run.source;
            if (!pending.absorb(run)) to = copy_run(x, std::exchange(pending, run), to);
          }
        }
      }
    }
    copy_run(x, pending, to);
  }

  const float* input_of(const Work& work, const Rows& band) const {
    if (!is_staged_) {
      return static_cast<const float*>(work.x.pieces[0]) +
             offset(band.planes.begin, band.rows.begin * rows_.output_step, 0);
    }
    stage(work.x, band, copy_.in(work.scratch));
    return copy_.in(work.scratch);
  }

  /// The input rows that a band as high as this one would read next, if they are far away.
  std::span<const float> rows_after(const Work& work, const Rows& band) const {
    const auto& [depth, height, width] = plan.axes;
    constexpr std::int64_t cached_floats = 1 << 20;
    const bool is_one_range =
        pieces_.size() <= 1 && plan.groups == 1 && depth.in == 1 && depth.out == 1;
    if (!is_one_range || plan.batch * plan.input_cells() * channels_ < cached_floats) return {};
    const std::int64_t last_row = height.origin(band.rows.end() - 1) + height.extent();
    const std::int64_t first =
        (band.planes.end() - 1) * height.in + std::clamp<std::int64_t>(last_row, 0, height.in);
    const std::int64_t count =
        std::min(band.planes.size * band.rows.size * height.stride, plan.batch * height.in - first);
    const std::int64_t row_size = width.in * channels_;
    return {static_cast<const float*>(work.x.pieces[0]) + first * row_size,
            static_cast<std::size_t>(count * row_size)};
  }

  void convolve(const Work& work, const Rows& band, std::int64_t first_cell) const {
    const float* const x = input_of(work, band);
    const std::int64_t depth = plan.patch_size();
    const std::int64_t count = band.planes.size * band.rows.size * plan.axes[2].out;
    for_each_span(
        {0, count}, part_size(count, 2 * band_cells_, kernel_.block_rows), [&](Span cells) {
          const std::int64_t cell = first_cell + cells.begin;
          float* const y = work.y + cell * work.y_step;
          for_each_span(work.channels, plan.out_channels, [&](Span filters) {
            const std::int64_t group = filters.begin / plan.out_channels;
            const std::int64_t column = filters.begin - work.channels.begin;
            const float* const weights = work.weights +
                                         group * kernel_.packed_size(depth, plan.out_channels) +
                                         filters.begin % plan.out_channels * depth;
            kernel_.multiply(
                {.rows = cells.size,
                 .columns = filters.size,
                 .depth = segment_depth_,
                 .a = {.data = x + group * plan.in_channels,
                       .row_offsets = cells_.data() + cells.begin},
                 .b = kernel_.packed(weights, depth),
                 .c = {.data = y + column, .row_step = work.y_step, .is_cached = work.is_y_cached},
                 .segments = taps_,
                 .epilogue = work.epilogue.from(cell, column),
                 .upcoming =
                     cells.end() == count ? rows_after(work, band) : std::span<const float>()});
          });
          activation_.apply_formula(y, cells.size, work.channels.size, work.y_step);
        });
  }

  const Microkernel& kernel_ = microkernel();
  std::vector<std::int64_t> pieces_;
  std::int64_t channels_ = plan.groups * plan.in_channels;
  std::int64_t band_cells_ = 1;
  std::int64_t band_rows_ = 1;
  std::int64_t band_planes_ = 1;
  bool is_staged_ = false;
  Reach rows_{plan.axes[1]};
  Reach columns_{plan.axes[2]};
  ScratchPart copy_;
  /// Of one row of the copy.
  std::vector<Run> runs_;
  /// Where the window of each cell of a band starts.
  std::vector<std::int64_t> cells_;
  std::vector<Segment> taps_;
  std::int64_t segment_depth_ = 0;
};

}  // namespace

std::unique_ptr<Method> direct_method(const Plan& plan, const Activation& activation,
                                      const std::vector<std::int64_t>& pieces) {
  return std::make_unique<Direct>(plan, activation, pieces);
}

}  // namespace tarn::cpu
