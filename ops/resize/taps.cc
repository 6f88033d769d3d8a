#include "ops/resize/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/memory_check.h"

namespace tarn::resizing {
namespace {

/// Keeps indices within 32 bits.
void require_indices_fit(double entries) {
  constexpr double most_entries = 1 << 28;
  if (entries > most_entries) {
    fail("an axis needs about {:.0f} cells or weights, but the limit is {:.0f}", entries,
         most_entries);
  }
}

/// Comes before a table of this many taps or output cells.
void require_table_fits(double entries) {
  // A kernel is prepared from several copies of it.
  constexpr double bytes_for_each = 64;
  require_indices_fit(entries);
  require_memory(entries * bytes_for_each, "the table of a resized axis");
}

template <class Real>
Real coordinate_of(std::int64_t index, ResizeCoordinates coordinates, const Scaling& scaling) {
  const auto cell = static_cast<Real>(index);
  const auto scale = static_cast<Real>(scaling.scale);
  const auto input = static_cast<Real>(scaling.input);
  const auto output = static_cast<Real>(scaling.output);
  const auto start = static_cast<Real>(scaling.region_start);
  const auto end = static_cast<Real>(scaling.region_end);
  constexpr Real half = 0.5;
  const Real centred = (cell + half) / scale - half;
  switch (coordinates) {
    case ResizeCoordinates::half_pixel: return centred;
    case ResizeCoordinates::half_pixel_symmetric:
      return static_cast<Real>(input / 2 * (1 - output / (scale * input)) + (cell + 0.5) / scale -
                               0.5);
    case ResizeCoordinates::pytorch_half_pixel: return output > 1 ? centred : 0;
    case ResizeCoordinates::align_corners:
      return output > 1 ? cell * (input - 1) / (output - 1) : 0;
    case ResizeCoordinates::asymmetric: return cell / scale;
    case ResizeCoordinates::tf_half_pixel_for_nn: return (cell + half) / scale;
    case ResizeCoordinates::tf_crop_and_resize: break;
  }
  if (output == 1) return half * (start + end) * (input - 1);
  return start * (input - 1) + cell * (end - start) * (input - 1) / (output - 1);
}

/// For choices between cells. Frameworks make those in float32, and models are trained on what its
/// rounding gives. On a longer axis it could no longer tell the cells apart.
double deciding_coordinate(std::int64_t index, ResizeCoordinates coordinates,
                           const Scaling& scaling) {
  constexpr std::int64_t longest_axis = 1 << 20;
  return std::max(scaling.input, scaling.output) <= longest_axis
             ? coordinate_of<float>(index, coordinates, scaling)
             : coordinate_of<double>(index, coordinates, scaling);
}

double rounded(double coordinate, ResizeRounding rounding, bool shrinks) {
  // A tie that float32 has missed by a little is still one.
  constexpr double slack = 1e-6;
  switch (rounding) {
    case ResizeRounding::round_prefer_floor: return std::ceil(coordinate - 0.5 - slack);
    case ResizeRounding::round_prefer_ceil: return std::floor(coordinate + 0.5 + slack);
    case ResizeRounding::floor: return std::floor(coordinate);
    case ResizeRounding::ceil: return std::ceil(coordinate);
    case ResizeRounding::ceil_if_shrinking: break;
  }
  return shrinks ? std::ceil(coordinate) : std::floor(coordinate);
}

std::int64_t clamped(double cell, std::int64_t size) {
  return static_cast<std::int64_t>(std::clamp(cell, 0.0, static_cast<double>(size - 1)));
}

/// A triangle, or Keys's cubic.
class Filter {
 public:
  Filter(const ResizeOptions& options, double scale)
      : options_(options), squeeze_(options.antialias ? std::min(scale, 1.0) : 1) {}

  double radius() const { return (options_.mode == Interpolation::cubic ? 2 : 1) / squeeze_; }

  void add_taps(Taps& taps, double centre) const {
    const std::size_t first = taps.sources.size();
    double total = 0;
    const auto last = static_cast<std::int64_t>(std::ceil(centre + radius())) - 1;
    for (auto cell = static_cast<std::int64_t>(std::floor(centre - radius())) + 1; cell <= last;
         ++cell) {
      const std::int64_t source = std::clamp<std::int64_t>(cell, 0, taps.inputs - 1);
      if (options_.exclude_outside && source != cell) continue;
      const double weight = weight_at(std::abs(static_cast<double>(cell) - centre) * squeeze_);
      taps.add(source, weight);
      total += weight;
    }
    if (taps.sources.size() == first) return taps.add(clamped(centre, taps.inputs), 1);
    for (std::size_t tap = first; tap < taps.weights.size(); ++tap) taps.weights[tap] /= total;
  }

 private:
  double weight_at(double x) const {
    if (options_.mode == Interpolation::linear) return std::max(0.0, 1 - x);
    const double a = options_.cubic_coefficient;
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  const ResizeOptions& options_;
  double squeeze_;
};

}  // namespace

void Taps::add(std::int64_t source, double weight) {
  if (weight == 0) return;
  if (sources.size() > begin(outputs()) && sources.back() == source) {
    weights.back() += weight;
  } else {
    sources.push_back(static_cast<std::int32_t>(source));
    weights.push_back(weight);
  }
}

Taps taps_for(const ResizeOptions& options, const Scaling& scaling) {
  const bool is_nearest = options.mode == Interpolation::nearest;
  const bool crops = options.coordinates == ResizeCoordinates::tf_crop_and_resize;
  const Filter filter(options, scaling.scale);
  require_indices_fit(static_cast<double>(scaling.input));
  require_table_fits(static_cast<double>(scaling.output) * (is_nearest ? 1 : 2 * filter.radius()));
  Taps taps{.inputs = scaling.input};
  for (std::int64_t cell = 0; cell < scaling.output; taps.end_cell(), ++cell) {
    const double place = deciding_coordinate(cell, options.coordinates, scaling);
    if (crops && !(place >= 0 && place <= static_cast<double>(scaling.input - 1))) continue;
    if (is_nearest) {
      taps.add(clamped(rounded(place, options.rounding, scaling.scale < 1), taps.inputs), 1);
    } else {
      // A vast region can make the two precisions disagree.
      const double centre = coordinate_of<double>(cell, options.coordinates, scaling);
      filter.add_taps(taps, std::abs(centre - place) < 1 ? centre : place);
    }
  }
  return taps;
}

Taps identity_taps(std::int64_t size) {
  require_table_fits(static_cast<double>(size));
  Taps taps{.inputs = size};
  for (std::int64_t cell = 0; cell < size; taps.end_cell(), ++cell) taps.add(cell, 1);
  return taps;
}

Taps transposed(const Taps& taps) {
  require_table_fits(static_cast<double>(taps.inputs));
  Taps result{.inputs = taps.outputs(),
              .starts = std::vector<std::int32_t>(static_cast<std::size_t>(taps.inputs + 1)),
              .sources = taps.sources,
              .weights = taps.weights};
  for (const std::int32_t source : taps.sources) ++result.starts.data()[source + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<std::int32_t> next = result.starts;
  for (std::int64_t cell = 0; cell < taps.outputs(); ++cell) {
    for (std::size_t tap = taps.begin(cell); tap < taps.end(cell); ++tap) {
      const auto place = static_cast<std::size_t>(next.data()[taps.sources[tap]]++);
      result.sources[place] = static_cast<std::int32_t>(cell);
      result.weights[place] = taps.weights[tap];
    }
  }
  return result;
}

Taps joined(const Taps& outer, const Taps& inner) {
  const auto entries = [](const Taps& taps) {
    return static_cast<double>(std::max(taps.outputs(), std::ssize(taps.sources)));
  };
  require_indices_fit(static_cast<double>(outer.inputs * inner.inputs));
  require_table_fits(entries(outer) * entries(inner));
  Taps taps{.inputs = outer.inputs * inner.inputs};
  for (std::int64_t row = 0; row < outer.outputs(); ++row) {
    for (std::int64_t column = 0; column < inner.outputs(); taps.end_cell(), ++column) {
      for (std::size_t a = outer.begin(row); a < outer.end(row); ++a) {
        for (std::size_t b = inner.begin(column); b < inner.end(column); ++b) {
          taps.add(outer.sources[a] * inner.inputs + inner.sources[b],
                   outer.weights[a] * inner.weights[b]);
        }
      }
    }
  }
  return taps;
}

}  // namespace tarn::resizing
