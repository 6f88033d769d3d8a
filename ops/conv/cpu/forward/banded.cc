// Convolves whole strips into a buffer, for a BandReader. The rows that the next band reads too are
// kept, so only those between two threads are computed twice.

#include <cstring>
#include <numeric>

#include "ops/conv/cpu/forward/band_readers.h"

namespace tarn::cpu {
namespace {

/// Its strips are of the reader's rows: the fewest that move on by whole strips of the convolution.
class Banded final : public Method {
 public:
  Banded(std::unique_ptr<Method> method, std::unique_ptr<BandReader> reader)
      : Method(method->plan, {}), inner_(std::move(method)), reader_(std::move(reader)) {
    const pooling::Axis& height = reader_->height;
    const std::int64_t inner_rows = std::lcm(height.stride, inner_->strip_rows);
    plane_rows = height.out;
    strip_rows = inner_rows / height.stride;
    item_rows = inner_rows / inner_->strip_rows * inner_->strip_items * inner_->item_rows;
    const std::int64_t channels = channel_unit, width = reader_->width.in;
    if (!reader_->needs_all_channels) channel_unit = inner_->channel_unit;

    constexpr std::int64_t cached_floats = 48 << 10;
    const std::int64_t enough_rows =
        ceil_div(inner_->enough_items, inner_->strip_items) * inner_->strip_rows;
    const std::int64_t rows =
        std::max({enough_rows, cached_floats / (width * channels), height.kernel});
    band_rows_ =
        round_up(std::clamp<std::int64_t>(rows / height.stride, 1, height.out), strip_rows);
    const std::int64_t rows_under = (band_rows_ - 1) * height.stride + height.kernel;
    held_bytes = inner_->held_bytes;
    scratch = inner_->scratch;
    buffer_ = scratch.add({rows_under + 2 * (inner_->strip_rows - 1), width, channels});
  }

  std::size_t prepare(Span items, std::int64_t channels) override {
    // The images between the first and the last all have the same bands.
    items.size = std::min(items.size, items.size % plane_items() + 2 * plane_items());
    std::size_t most = 0;
    for_each_band(items, [&](std::int64_t, Span rows) {
      most = std::max(most, reader_->prepare(rows, channels));
    });
    return scratch.bytes() + most;
  }

  void compute(const Work& work) const override {
    const std::int64_t channels = work.channels.size;
    Work inner = work;
    inner.y = buffer_.in(work.scratch);
    inner.y_step = channels;
    inner.is_y_cached = true;
    Span held;
    for_each_band(work.items, [&](std::int64_t image, Span rows) {
      const float* const from = convolve(inner, image, reader_->rows_under(rows), held);
      const std::int64_t cell = (image * plane_rows + rows.begin) * reader_->width.out;
      reader_->run({rows, channels, from, work.y + cell * work.y_step, work.y_step, work.reader,
                    work.scratch + scratch.bytes()});
    });
  }

 private:
  /// Calls `visit(image, rows)`.
  template <class Visit>
  void for_each_band(Span items, const Visit& visit) const {
    for (std::int64_t item = items.begin; item < items.end();) {
      const std::int64_t image = item / plane_items(), first = item % plane_items();
      const std::int64_t count = std::min(plane_items() - first, items.end() - item);
      const Span rows{first * strip_rows,
                      std::min(count * strip_rows, plane_rows - first * strip_rows)};
      for_each_span(rows, part_size(rows.size, band_rows_, strip_rows),
                    [&](Span band) { visit(image, band); });
      item += count;
    }
  }

  /// Makes the buffer hold `rows`, and gives their start. `held` is all the rows that it holds,
  /// counted through the whole batch.
  const float* convolve(Work& work, std::int64_t image, Span rows, Span& held) const {
    const std::int64_t height = reader_->height.in, width = reader_->width.in;
    const std::int64_t row_size = width * work.y_step, strip = inner_->strip_rows;
    const std::int64_t top = image * height;
    const std::int64_t kept = held.end() - (top + rows.begin);
    const std::int64_t first_strip =
        kept > 0 ? ceil_div(held.end() - top, strip) : rows.begin / strip;
    const std::int64_t end_strip = std::max(first_strip, ceil_div(rows.end(), strip));
    if (kept > 0)
      std::memmove(work.y, work.y + (held.size - kept) * row_size, kept * row_size * sizeof(float));
    held.begin = top + (kept > 0 ? rows.begin : first_strip * strip);
    held.size = top + std::min(end_strip * strip, height) - held.begin;
    work.items = {image * inner_->plane_items() + first_strip * inner_->strip_items,
                  (end_strip - first_strip) * inner_->strip_items};
    work.first_cell = held.begin * width;
    inner_->compute(work);
    return work.y + (top + rows.begin - held.begin) * row_size;
  }

  std::unique_ptr<Method> inner_;
  std::unique_ptr<BandReader> reader_;
  std::int64_t band_rows_ = 1;
  ScratchPart buffer_;
};

}  // namespace

std::unique_ptr<Method> banded_method(std::unique_ptr<Method> method,
                                      std::unique_ptr<BandReader> reader) {
  return std::make_unique<Banded>(std::move(method), std::move(reader));
}

}  // namespace tarn::cpu
