// A tile is a run of results along the first resized axis, or several whole slices. It goes through
// one pass for each axis while it stays in the cache, so memory is read and written once.

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/arithmetic.h"
#include "core/memory_check.h"
#include "core/parallel.h"
#include "ops/elementwise/cpu/rows.h"
#include "ops/resize/cpu/pass.h"
#include "tarn/core/backend.h"

namespace tarn::resizing::cpu {
namespace {

using elementwise::cpu::conversion;
using elementwise::cpu::Conversion;

constexpr std::int64_t tile_bytes = 32 << 10;

/// The type as which elements are converted to lanes. Copies need only keep their bits.
DType stored_type(const Plan& plan) {
  if (!plan.copies) return plan.dtype;
  const std::size_t bytes = size_of(plan.dtype);
  return bytes == 1 ? DType::uint8 : bytes == 2 ? DType::int16 : plan.compute();
}

/// Output cells of the first axis, and the input cells that they read.
struct Band {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t first_source = 0;
  std::int64_t sources = 0;
};

Band band_of(const Taps& taps, std::int64_t begin, std::int64_t end) {
  if (taps.begin(begin) == taps.begin(end)) return {begin, end};
  const auto [least, most] = std::minmax_element(taps.sources.data() + taps.begin(begin),
                                                 taps.sources.data() + taps.begin(end));
  return {begin, end, *least, *most - *least + 1};
}

class Engine {
 public:
  Engine(const Plan& plan, const Microkernels& kernels, int threads)
      : slices_(plan.axes[0].outer),
        element_bytes_(static_cast<std::int64_t>(size_of(plan.dtype))),
        lane_bytes_(static_cast<std::int64_t>(size_of(plan.compute()))) {
    add_passes(plan, kernels);
    const DType stored = stored_type(plan);
    // A shuffle loads beyond its sources, which a tensor does not allow.
    if (stored != plan.compute() || passes_[0].shuffles)
      widen_ = conversion(stored, plan.compute());
    if (stored != plan.compute()) narrow_ = conversion(plan.compute(), stored);
    if (!plan.copies && is_integer(stored)) {
      round_ = elementwise::cpu::row_kernel(elementwise::UnaryOp::round, plan.compute());
    }
    choose_tiles(kernels.lanes);
    threads_ = threads_for(slices_ * (input_slice() + output_slice()) * element_bytes_, threads);
  }

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(2 * buffer_bytes_ * threads_);
  }

  std::size_t held_bytes() const {
    std::size_t bytes = bands_.size() * sizeof(Band);
    for (const Pass& pass : passes_) bytes += pass.held_bytes();
    return bytes;
  }

  void run(const KernelCall& call) const {
    const std::int64_t tiles = ceil_div(slices_, tile_slices_) * std::ssize(bands_);
    parallel_for(tiles, threads_, [&](std::int64_t begin, std::int64_t end, int worker) {
      for (std::int64_t tile = begin; tile < end; ++tile) {
        run_tile(call, tile / std::ssize(bands_) * tile_slices_,
                 bands_.data()[tile % std::ssize(bands_)],
                 call.scratch + worker * 2 * buffer_bytes_);
      }
    });
  }

 private:
  /// The pass along the first axis.
  const Pass& lead() const { return lead_is_last_ ? passes_.back() : passes_.front(); }
  std::int64_t input_slice() const { return lead().taps.inputs * cell_sizes_.front(); }
  std::int64_t output_slice() const { return lead().taps.outputs() * cell_sizes_.back(); }

  void add_passes(const Plan& plan, const Microkernels& kernels) {
    const auto row_after = [&](std::size_t axis) {
      std::int64_t row = plan.inner;
      for (const Axis& later : std::span(plan.axes).subspan(axis + 1)) {
        row *= later.outer * later.taps.inputs;
      }
      return row;
    };
    const Taps& first = plan.axes[0].taps;
    // Shuffles are the slow part, so they go where there are the fewest rows.
    lead_is_last_ =
        plan.axes.size() > 1 && plan.inner < kernels.lanes && first.outputs() > first.inputs;
    cell_sizes_ = {row_after(0)};
    if (!lead_is_last_) {
      passes_.emplace_back(plan, first, row_after(0), kernels, plan.axes.size() == 1);
      cell_sizes_ = {lead().inner, lead().inner};
    }
    for (std::size_t i = 1; i < plan.axes.size(); ++i) {
      const Taps& taps = plan.axes[i].taps;
      passes_.emplace_back(plan, taps, row_after(i), kernels, i + 1 == plan.axes.size());
      cell_sizes_.push_back(Dims{cell_sizes_.back() / taps.inputs, taps.outputs()}.product());
    }
    if (lead_is_last_) {
      const Pass& pass = passes_.emplace_back(plan, first, cell_sizes_.back(), kernels, false);
      cell_sizes_.push_back(pass.inner);
    }
  }

  void choose_tiles(std::int64_t lanes) {
    const Taps& taps = lead().taps;
    const std::int64_t cells = taps.outputs();
    const std::int64_t widest = std::ranges::max(cell_sizes_);
    const std::int64_t read = widen_ != nullptr ? ceil_div(input_slice(), cells) : 0;
    const std::int64_t fitting = tile_bytes / lane_bytes_ / std::max(widest, read);
    // Fewer rows would not fill a shuffle's blocks, or would share too few of their sources.
    const std::int64_t step = lead().shuffles           ? lanes
                              : lead_is_last_           ? 16
                              : passes_.back().shuffles ? 4
                                                        : 1;
    const std::int64_t length = std::min(cells, std::max(fitting / step * step, step));
    tile_slices_ = std::clamp<std::int64_t>(fitting / cells, 1, slices_);

    std::int64_t most_cells = length;
    for (std::int64_t begin = 0; begin < cells; begin += length) {
      bands_.push_back(tile_slices_ > 1 ? Band{0, cells, 0, taps.inputs}
                                        : band_of(taps, begin, std::min(cells, begin + length)));
      if (widen_ != nullptr || lead_is_last_)
        most_cells = std::max(most_cells, bands_.back().sources);
    }
    // An axis that grows ahead of one that shrinks makes this larger than either tensor.
    const std::int64_t most = Dims{tile_slices_, most_cells, widest}.product() + lanes;
    require_memory(static_cast<double>(most * lane_bytes_), "a partly resized tile");
    buffer_bytes_ = round_up<std::int64_t>(most * lane_bytes_, Backend::alignment);
  }

  void run_tile(const KernelCall& call, std::int64_t slice, const Band& band,
                std::byte* scratch) const {
    const std::int64_t slices = std::min(tile_slices_, slices_ - slice);
    std::byte* const results =
        call.output<std::byte>(0) +
        (slice * output_slice() + band.begin * cell_sizes_.back()) * element_bytes_;
    const void* from =
        call.input<std::byte>(0) +
        (slice * input_slice() + band.first_source * cell_sizes_.front()) * element_bytes_;
    std::int64_t cells = slices * band.sources;
    if (widen_ != nullptr) {
      widen_(from, scratch + buffer_bytes_, cells * cell_sizes_.front());
      from = scratch + buffer_bytes_;
    }
    void* to = nullptr;
    for (std::size_t i = 0; i < passes_.size(); ++i, from = to) {
      const Pass& pass = passes_[i];
      const bool is_final = i + 1 == passes_.size() && narrow_ == nullptr;
      to = is_final ? results : scratch + static_cast<std::int64_t>(i % 2) * buffer_bytes_;
      if (&pass == &lead()) {
        pass.run(pass, {from, band.first_source, to, slices, band.begin, band.end});
        cells = slices * (band.end - band.begin);
      } else {
        const std::int64_t lines = cells * cell_sizes_[i] / (pass.taps.inputs * pass.inner);
        pass.run(pass, {from, 0, to, lines, 0, pass.taps.outputs()});
      }
    }
    const std::int64_t count = cells * cell_sizes_.back();
    if (round_ != nullptr) round_({.inputs = {{{to}}}, .output = to, .columns = count});
    if (narrow_ != nullptr) narrow_(to, results, count);
  }

  std::int64_t slices_;
  std::int64_t element_bytes_;
  std::int64_t lane_bytes_;
  /// In the order in which they run.
  std::vector<Pass> passes_;
  bool lead_is_last_ = false;
  /// How many elements a cell of the first axis has, before each pass and after the last.
  std::vector<std::int64_t> cell_sizes_;
  std::vector<Band> bands_;
  std::int64_t tile_slices_ = 1;
  std::int64_t buffer_bytes_ = 0;
  int threads_ = 1;
  Conversion widen_ = nullptr;
  Conversion narrow_ = nullptr;
  elementwise::cpu::RowKernel round_ = nullptr;
};

/// Writes the fill over the results that have no taps, where the passes have left zeros.
void fill_outside(const Plan& plan, std::byte* results) {
  const std::size_t width = size_of(plan.dtype);
  std::int64_t row = plan.inner;
  for (const Axis& axis : plan.axes) row *= axis.outer * axis.taps.outputs();
  const std::int64_t size = row;
  for (const auto& [outer, taps] : plan.axes) {
    row /= outer * taps.outputs();
    for (std::int64_t cell = 0; cell < taps.outputs(); ++cell) {
      if (taps.begin(cell) != taps.end(cell)) continue;
      for (std::int64_t first = cell * row; first < size; first += taps.outputs() * row) {
        for (std::int64_t i = first; i < first + row; ++i) {
          std::memcpy(results + static_cast<std::size_t>(i) * width, &plan.fill, width);
        }
      }
    }
  }
}

}  // namespace

Kernel prepare(const Plan& plan, int threads) {
  const Microkernels kernels = microkernels_for(plan);
  const auto engine = std::make_shared<const Engine>(plan, kernels, threads);
  const auto filled = plan.fill != 0 ? std::make_shared<const Plan>(plan) : nullptr;
  const auto run = [engine, filled](const KernelCall& call) {
    engine->run(call);
    if (filled) fill_outside(*filled, call.output<std::byte>(0));
  };
  return {.run = run,
          .name = "resize " + kernels.name,
          .scratch_bytes = engine->scratch_bytes(),
          .held_bytes = engine->held_bytes()};
}

}  // namespace tarn::resizing::cpu
