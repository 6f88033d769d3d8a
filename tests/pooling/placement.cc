#include "tests/pooling/placement.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cmath>
#include <utility>

namespace tarn::test {
namespace {

/// The offset of each position along a logical axis, tail included.
using Offsets = std::vector<std::int64_t>;

struct LogicalAxis {
  std::int64_t size = 1;
  std::int64_t block = 1;
  std::int64_t block_stride = 0;
  std::int64_t lane_stride = 0;

  std::int64_t blocks() const { return (size + block - 1) / block; }
  std::int64_t offset(std::int64_t i) const {
    return i / block * block_stride + i % block * lane_stride;
  }
};

Offsets cell_offsets(std::span<const LogicalAxis> spatial) {
  Offsets cells{0};
  for (const LogicalAxis& axis : spatial) {
    Offsets finer;
    for (const std::int64_t cell : cells) {
      for (std::int64_t i = 0; i < axis.size; ++i) finer.push_back(cell + i * axis.block_stride);
    }
    cells = std::move(finer);
  }
  return cells;
}

}  // namespace

Placement::Placement(const std::string& layout_name, const Dims& logical_shape)
    : layout(Layout(layout_name).sized_for(logical_shape)) {
  const std::string order = "NC" + spatial_letters(logical_shape.size() - 2);
  std::vector<LogicalAxis> axes;
  for (const std::int64_t size : logical_shape) axes.push_back({size});
  const auto axis_of = [&](char letter) -> LogicalAxis& {
    return axes.at(order.find(static_cast<char>(std::toupper(letter))));
  };

  std::string letters;
  std::int64_t number = 0;
  for (const char next : layout_name) {
    if (std::isdigit(next)) {
      number = number * 10 + (next - '0');
      continue;
    }
    if (number > 0) axis_of(next).block = std::exchange(number, 0);
    letters += next;
  }

  shape = Dims::filled(static_cast<int>(letters.size()), 0);
  std::int64_t stride = 1;
  for (int i = shape.size() - 1; i >= 0; --i) {
    LogicalAxis& axis = axis_of(letters[i]);
    const bool is_lane = std::islower(letters[i]);
    (is_lane ? axis.lane_stride : axis.block_stride) = stride;
    shape[i] = is_lane ? axis.block : axis.blocks();
    stride *= shape[i];
  }

  for (std::int64_t n = 0; n < axes[0].blocks() * axes[0].block; ++n) {
    for (std::int64_t c = 0; c < axes[1].blocks() * axes[1].block; ++c) {
      const bool is_real = n < axes[0].size && c < axes[1].size;
      (is_real ? planes : tails).push_back(axes[0].offset(n) + axes[1].offset(c));
    }
  }
  cells = cell_offsets(std::span(axes).subspan(2));
}

Tensor Placement::pack(DType dtype, const std::vector<Plane>& patterns, double tail) const {
  const Tensor tensor = Tensor::empty(type(dtype));
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T* const data = tensor.data<T>();
    if (!tails.empty()) std::fill_n(data, tensor.size(), T(tail));
    for_each_run([&](std::size_t plane, std::size_t first, std::size_t end) {
      const Plane& pattern = patterns[pattern_of(plane, patterns.size())];
      T* const start = data + planes[plane];
      for (std::size_t i = first; i < end; ++i) start[cells[i]] = T(pattern[i]);
    });
  });
  return tensor;
}

std::vector<Plane> Placement::unpack(const Tensor& tensor) const {
  const std::vector<double> values = tensor.to_doubles();
  std::vector<Plane> unpacked;
  for (const std::int64_t plane : planes) {
    unpacked.emplace_back();
    for (const std::int64_t cell : cells) unpacked.back().push_back(values.at(plane + cell));
  }
  return unpacked;
}

std::string spatial_letters(int rank) { return std::string("DHW").substr(3 - rank); }

std::string random_layout(Random& random, int spatial_rank) {
  // {0} is the spatial letters, {1} a block of channels and {2} a block of the batch.
  static constexpr std::array common{"NC{0}", "NC{0}", "N{0}C", "N{0}C", "NC{0}{1}c"};
  static constexpr std::array rare{"NC{0}{1}c", "NC{0}16n16c", "NC{0}{2}n{1}c", "NC{0}{1}c{2}n",
                                   "NC{0}{2}n", "N{0}C{1}c",   "NC{1}c{0}",     "C{0}N",
                                   "{0}NC",     "CN{0}",       "{2}nN{0}C",     "{1}cNC{0}"};
  const char* const form = draw(random, 0, 6) > 0 ? pick(random, common) : pick(random, rare);
  const int channel_block = pick(random, std::array{1, 2, 3, 4, 4, 5, 7, 8, 8, 8, 16, 16, 16, 32});
  const int batch_block = pick(random, std::array{2, 3, 4});
  return fmt::format(fmt::runtime(form), spatial_letters(spatial_rank), channel_block, batch_block);
}

Dims with_planes(std::int64_t n, std::int64_t c, const Dims& spatial) {
  Dims shape{n, c};
  for (const std::int64_t size : spatial) shape.push_back(size);
  return shape;
}

double garbage(DType dtype) { return is_floating(dtype) ? NAN : 111; }

}  // namespace tarn::test
