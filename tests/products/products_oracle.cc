#include "tests/products/products_oracle.h"

#include <algorithm>

namespace tarn::test {
namespace {

/// Calls `visit` with every position in `shape`, in row-major order.
template <class Visit>
void for_each_position(const Dims& shape, const Visit& visit) {
  Dims position = Dims::filled(shape.size(), 0);
  for (std::int64_t index = 0, count = shape.product(); index < count; ++index) {
    visit(position, index);
    for (int axis = shape.size() - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
}

/// Lines `shape` up with the end of `position`, and broadcasts its axes of size 1.
std::int64_t broadcast_index(const Dims& shape, const Dims& position) {
  std::int64_t index = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    index = index * shape[axis] + position[position.size() - shape.size() + axis] % shape[axis];
  }
  return index;
}

Dims batch_of(const Dims& shape) { return shape.slice(0, std::max(shape.size() - 2, 0)); }

Dims stored(Dims shape, bool is_transposed) {
  if (is_transposed && shape.size() > 1) std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

/// Where one axis's windows start, and which cells they may read.
struct Sweep {
  std::int64_t count;
  std::int64_t start;
  std::int64_t readable;
};

Sweep sweep(const ConvOptions& options, int axis, std::int64_t in, std::int64_t kernel) {
  const std::int64_t stride = options.stride[axis];
  const std::int64_t extent = (kernel - 1) * options.dilation[axis] + 1;
  if (options.pad_begin.empty()) {
    const std::int64_t count = (in + stride - 1) / stride;
    const std::int64_t pad = std::max<std::int64_t>((count - 1) * stride + extent - in, 0);
    return {count, -(pad + (options.convention == PoolConvention::same_lower)) / 2, in};
  }
  const std::int64_t span = in + options.pad_begin[axis] + options.pad_end[axis] - extent;
  const std::int64_t slack = options.convention == PoolConvention::full ? stride - 1 : 0;
  return {(span + slack) / stride + 1, -options.pad_begin[axis],
          std::min(in, in + options.pad_end[axis])};
}

/// Mostly small, and now and then 0.
std::int64_t draw_size(Random& random, std::int64_t most) {
  return draw(random, 0, 24) == 0 ? 0 : draw(random, 1, most);
}

}  // namespace

Bilinear matmul_problem(const Dims& left, const Dims& right, const MatMulOptions& options) {
  const std::int64_t rows = left.size() > 1 ? left[left.size() - 2] : 1;
  const std::int64_t depth = left.back();
  const std::int64_t columns = right.size() > 1 ? right.back() : 1;
  Dims batch = Dims::filled(std::max(batch_of(left).size(), batch_of(right).size()), 1);
  for (const Dims& own : {batch_of(left), batch_of(right)}) {
    for (int axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) batch[batch.size() - own.size() + axis] = own[axis];
    }
  }
  Dims result = batch;
  if (left.size() > 1) result.push_back(rows);
  if (right.size() > 1) result.push_back(columns);

  const auto products = [=](const Bilinear::Visit& visit) {
    for_each_position(batch, [&](const Dims& position, std::int64_t c) {
      const std::int64_t a = broadcast_index(batch_of(left), position);
      const std::int64_t b = broadcast_index(batch_of(right), position);
      for_each_position({rows, depth, columns}, [&](const Dims& at, std::int64_t) {
        visit(
            a * rows * depth + (options.transpose_a ? at[1] * rows + at[0] : at[0] * depth + at[1]),
            b * depth * columns +
                (options.transpose_b ? at[2] * depth + at[1] : at[1] * columns + at[2]),
            (c * rows + at[0]) * columns + at[2]);
      });
    });
  };
  return {{"MatMulBackwardLeft", "MatMulBackwardRight", "MatMul"},
          options,
          {stored(left, options.transpose_a), stored(right, options.transpose_b), result},
          products};
}

Bilinear conv_problem(const Dims& x, const Dims& weights, const ConvOptions& options) {
  Dims y{x[0], weights[0]};
  std::vector<Sweep> sweeps;
  for (int axis = 2; axis < x.size(); ++axis) {
    y.push_back(sweeps.emplace_back(sweep(options, axis - 2, x[axis], weights[axis])).count);
  }
  const Dims patch = weights.slice(1, weights.size());
  const auto products = [=](const Bilinear::Visit& visit) {
    for_each_position(y, [&](const Dims& out, std::int64_t y_index) {
      const std::int64_t group = out[1] / (weights[0] / options.groups);
      const std::int64_t first_weight = out[1] * patch.product();
      for_each_position(patch, [&](const Dims& tap, std::int64_t tap_index) {
        std::int64_t x_index = out[0] * x[1] + group * patch[0] + tap[0];
        for (int i = 0; const Sweep& along : sweeps) {
          const std::int64_t cell =
              along.start + out[i + 2] * options.stride[i] + tap[i + 1] * options.dilation[i];
          if (cell < 0 || cell >= along.readable) return;
          x_index = x_index * x[i++ + 2] + cell;
        }
        visit(x_index, first_weight + tap_index, y_index);
      });
    });
  };
  return {{"ConvBackwardInput", "ConvBackwardWeights", "Conv"}, options, {x, weights, y}, products};
}

Tensor small_integers(Random& random, const Dims& shape, DType dtype) {
  std::vector<double> values(static_cast<std::size_t>(shape.product()));
  for (double& value : values) value = static_cast<double>(draw(random, -3, 3));
  return tensor_of({shape, dtype}, values);
}

Bilinear random_matmul(Random& random) {
  const Dims batch{draw_size(random, 3), draw_size(random, 3), draw_size(random, 3)};
  const std::int64_t depth = draw_size(random, 12);
  const auto operand = [&](std::int64_t rows, std::int64_t columns) {
    if (draw(random, 0, 5) == 0) return Dims{depth};
    Dims shape = batch.slice(static_cast<int>(draw(random, 0, 3)), 3);
    for (std::int64_t& size : shape) size = draw(random, 0, 2) == 0 ? 1 : size;
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  };
  const Dims left = operand(draw_size(random, 9), depth);
  const Dims right = operand(depth, draw(random, 0, 3) == 0 ? 32 : draw_size(random, 30));
  return matmul_problem(left, right, {draw(random, 0, 1) == 0, draw(random, 0, 1) == 0});
}

Bilinear random_conv(Random& random) {
  using enum PoolConvention;
  ConvOptions options{
      .convention = pick(random, std::array{valid, valid, full, same_upper, same_lower}),
      .groups = draw(random, 1, 3)};
  const std::int64_t channels = draw_size(random, 3);
  Dims x{draw_size(random, 3), options.groups * channels};
  Dims weights{options.groups * draw_size(random, 4), channels};
  const std::int64_t rank = draw(random, 1, 3);
  const bool pads_evenly = draw(random, 0, 1) == 0;
  for (int axis = 0; axis < rank; ++axis) {
    weights.push_back(draw(random, 1, 5 - rank));
    options.stride.push_back(draw(random, 1, 3));
    options.dilation.push_back(draw(random, 1, 2));
    std::int64_t least = 1;
    if (options.convention == valid || options.convention == full) {
      options.pad_begin.push_back(draw(random, 0, 2));
      options.pad_end.push_back(pads_evenly ? options.pad_begin.back() : draw(random, -1, 3));
      const std::int64_t extent = (weights.back() - 1) * options.dilation.back() + 1;
      least = std::max(least, extent - options.pad_begin.back() - options.pad_end.back());
    }
    x.push_back(least + draw(random, 0, 12 / rank));
  }
  return conv_problem(x, weights, options);
}

std::array<std::vector<double>, 3> evaluate(const Bilinear& problem,
                                            const std::array<Tensor, 3>& tensors) {
  const std::vector<double> left = tensors[left_operand].to_doubles();
  const std::vector<double> right = tensors[right_operand].to_doubles();
  const std::vector<double> dy = tensors[product].to_doubles();
  std::array results{std::vector<double>(left.size()), std::vector<double>(right.size()),
                     std::vector<double>(dy.size())};
  problem.for_each_product([&](std::size_t a, std::size_t b, std::size_t c) {
    results[left_operand].at(a) += dy.at(c) * right.at(b);
    results[right_operand][b] += dy[c] * left[a];
    results[product][c] += left[a] * right[b];
  });
  return results;
}

}  // namespace tarn::test
