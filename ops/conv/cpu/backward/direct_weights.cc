// A chunk is a box of outputs. The inputs under it are staged once, with their padding, and each
// (tap, channel) is a row that reads them at an offset of its own. The depth runs over the outputs.

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/memory_check.h"
#include "ops/conv/cpu/backward/weight_gradient.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

/// One axis of the staged inputs. Tap `t` of the box's output `o` is at `o * step + t * tap_step`.
struct StagedAxis {
  explicit StagedAxis(const pooling::Axis& given, std::int64_t count = 1)
      : axis(given),
        outputs(count),
        has_gaps(axis.stride > axis.extent() ||
                 (outputs - 1) * axis.stride + axis.extent() > outputs * axis.kernel),
        step(has_gaps ? axis.kernel : axis.stride),
        tap_step(has_gaps ? 1 : axis.dilation) {}

  std::int64_t size(std::int64_t count) const {
    return (count - 1) * step + (axis.kernel - 1) * tap_step + 1;
  }
  /// The input cell at a place, which may be in the padding.
  std::int64_t cell(std::int64_t first_output, std::int64_t place) const {
    if (!has_gaps) return axis.origin(first_output) + place;
    return axis.origin(first_output + place / step) + place % step * axis.dilation;
  }

  pooling::Axis axis;
  std::int64_t outputs;
  /// Whether windows are so sparse that they take less room one after the other.
  bool has_gaps;
  std::int64_t step;
  std::int64_t tap_step;
  /// In floats.
  std::int64_t pitch = 0;
};

class DirectWeights {
 public:
  explicit DirectWeights(const Plan& plan)
      : plan_(plan),
        channels_(part_size(plan.in_channels,
                            std::clamp<std::int64_t>(tile_rows / plan.taps(), line_floats, 128),
                            line_floats)),
        filters_(part_size(plan.out_channels, 128, kernel_.panel_width)),
        cell_pitch_(channels_ % (4 * line_floats) == 0 ? channels_ + line_floats : channels_),
        packs_dy_(plan.out_channels % kernel_.lanes != 0 || dy_step() > 2 * line_floats),
        axes_{StagedAxis({.in = plan.batch, .out = plan.batch}), StagedAxis(plan.axes[0]),
              StagedAxis(plan.axes[1]), StagedAxis(plan.axes[2])} {
    require_memory(table_bytes(), "the table of a convolution's weights");
    choose_box();
    list_lines();
    for (const std::int64_t channels : {channels_, plan.in_channels % channels_})
      list_rows(channels);
  }

  WeightMethod describe() const {
    std::int64_t chunks = 1;
    for (const StagedAxis& along : axes_) chunks *= ceil_div(along.axis.out, along.outputs);
    const std::int64_t outputs = std::ssize(lines_) * axes_.back().outputs;
    return {.name = "direct",
            .channels = channels_,
            .filters = filters_,
            .sums_step = sums_step(),
            .chunks = chunks,
            .scratch_floats = staged_floats_ + kernel_.packed_size(outputs, filters_),
            .held_bytes = static_cast<std::size_t>(table_bytes())};
  }

  void add(const WeightChunk& chunk) const {
    const Box box = box_at(chunk.index);
    stage(box, 0, chunk.x, chunk.channels, chunk.scratch);
    const std::int64_t lines = box.counts[0] * box.counts[1] * box.counts[2];
    const std::int64_t outputs = lines * box.counts[3];
    const float* const dy = chunk.dy + box.first_cell * dy_step();
    float* const packed = chunk.scratch + staged_floats_;
    if (packs_dy_) kernel_.pack({dy, outputs, chunk.filters, dy_step()}, packed);
    const std::size_t first_row = chunk.channels == channels_ ? 0 : channels_ * plan_.taps();
    const StagedAxis& width = axes_.back();
    kernel_.multiply({.rows = chunk.channels * plan_.taps(),
                      .columns = chunk.filters,
                      .depth = box.counts[3],
                      .a = {chunk.scratch, 0, width.step * width.pitch, &staged_rows_[first_row]},
                      .b = packs_dy_ ? kernel_.packed(packed, outputs)
                                     : RightOperand{dy, dy_step(), kernel_.panel_width},
                      .c = {.data = chunk.sums, .row_offsets = &sums_rows_[first_row]},
                      .segments = std::span(lines_).first(static_cast<std::size_t>(lines)),
                      .accumulates = !chunk.is_first});
  }

 private:
  static constexpr std::int64_t tile_rows = 432;
  /// A panel of dy fits the L1 cache, and the staged inputs a part of L2.
  static constexpr std::int64_t most_outputs = 128;
  static constexpr std::int64_t most_staged_floats = 1 << 15;

  struct Box {
    std::array<std::int64_t, 4> firsts{};
    std::array<std::int64_t, 4> counts{};
    std::int64_t first_cell = 0;
  };

  std::int64_t dy_step() const { return plan_.groups * plan_.out_channels; }
  std::int64_t sums_step() const { return sums_step_for(filters_); }

  /// Of `staged_rows_` and `sums_rows_`.
  double table_bytes() const {
    const std::int64_t rows = (channels_ + plan_.in_channels % channels_) * plan_.taps();
    return static_cast<double>(rows) * 2 * sizeof(std::int64_t);
  }

  std::int64_t staged_floats() const {
    Dims sizes{cell_pitch_};
    for (const StagedAxis& along : axes_) sizes.push_back(along.size(along.outputs));
    return sizes.product();
  }

  /// Takes whole axes from the innermost on, and a part of the next. So dy has no gaps in a box.
  void choose_box() {
    std::int64_t outputs = 1;
    for (auto along = axes_.rbegin(); along != axes_.rend(); ++along) {
      const pooling::Axis axis = along->axis;
      std::int64_t count = part_size(axis.out, most_outputs / outputs);
      *along = StagedAxis(axis, count);
      while (count > 1 && outputs * count > 32 && staged_floats() > most_staged_floats) {
        count = part_size(axis.out, count - 1);
        *along = StagedAxis(axis, count);
      }
      outputs *= count;
      if (count < axis.out) break;
    }
    std::int64_t pitch = cell_pitch_;
    for (auto along = axes_.rbegin(); along != axes_.rend(); ++along) {
      along->pitch = std::exchange(pitch, pitch * along->size(along->outputs));
    }
    staged_floats_ = round_up(pitch, line_floats);
  }

  void list_lines() {
    const auto& [images, depth, height, width] = axes_;
    const std::int64_t line_step = width.outputs * (packs_dy_ ? kernel_.panel_width : dy_step());
    for (std::int64_t i = 0; i < images.outputs * depth.outputs * height.outputs; ++i) {
      const std::int64_t plane = i / height.outputs;
      lines_.push_back({plane / depth.outputs * images.pitch +
                            plane % depth.outputs * depth.step * depth.pitch +
                            i % height.outputs * height.step * height.pitch,
                        i * line_step});
    }
  }

  /// The channels of a tap are neighbours, so that a block of rows reads few cache lines.
  void list_rows(std::int64_t channels) {
    for (std::int64_t tap = 0; tap < plan_.taps(); ++tap) {
      std::int64_t offset = 0, rest = tap;
      for (auto along = axes_.rbegin(); along != axes_.rend(); ++along) {
        offset += rest % along->axis.kernel * along->tap_step * along->pitch;
        rest /= along->axis.kernel;
      }
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        staged_rows_.push_back(offset + channel);
        sums_rows_.push_back((channel * plan_.taps() + tap) * sums_step());
      }
    }
  }

  Box box_at(std::int64_t index) const {
    Box box;
    std::int64_t cells = 1;
    for (std::size_t i = axes_.size(); i-- > 0;) {
      const std::int64_t size = axes_[i].axis.out, part = axes_[i].outputs;
      box.firsts[i] = index % ceil_div(size, part) * part;
      box.counts[i] = std::min(part, size - box.firsts[i]);
      box.first_cell += box.firsts[i] * std::exchange(cells, cells * size);
      index /= ceil_div(size, part);
    }
    return box;
  }

  /// The distance in x between cells along an axis.
  std::int64_t x_step(std::size_t index) const {
    std::int64_t step = plan_.groups * plan_.in_channels;
    while (++index < axes_.size()) step *= axes_[index].axis.in;
    return step;
  }

  /// Stages the box's inputs along one axis and those inside it.
  void stage(const Box& box, std::size_t index, const float* x, std::int64_t channels,
             float* to) const {
    const StagedAxis& along = axes_[index];
    const std::int64_t size = along.size(box.counts[index]), step = x_step(index);
    for (std::int64_t place = 0, count = 1; place < size; place += count, count = 1) {
      const std::int64_t cell = along.cell(box.firsts[index], place);
      float* const target = to + place * along.pitch;
      if (cell < 0 || cell >= along.axis.kept()) {
        std::fill_n(target, along.pitch, 0.0F);
      } else if (index + 1 < axes_.size()) {
        stage(box, index + 1, x + cell * step, channels, target);
      } else {
        if (!along.has_gaps) count = std::min(size - place, along.axis.kept() - cell);
        if (step == channels && along.pitch == channels) {
          std::copy_n(x + cell * step, count * channels, target);
        } else {
          kernel_.copy({x + cell * step, count, channels, step}, target, along.pitch);
        }
      }
    }
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  std::int64_t channels_;
  std::int64_t filters_;
  std::int64_t cell_pitch_;
  bool packs_dy_;
  /// The batch, and the spatial axes.
  std::array<StagedAxis, 4> axes_;
  std::int64_t staged_floats_ = 0;
  std::vector<Segment> lines_;
  /// For a whole tile, and then for the last one if that has fewer channels.
  std::vector<std::int64_t> staged_rows_;
  std::vector<std::int64_t> sums_rows_;
};

}  // namespace

WeightMethod direct_weight_method(const Plan& plan) {
  const auto engine = std::make_shared<const DirectWeights>(plan);
  WeightMethod method = engine->describe();
  method.add = [engine](const WeightChunk& chunk) { engine->add(chunk); };
  return method;
}

}  // namespace tarn::cpu
