#include "ops/layout/pieces.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "ops/layout/cpu/kernel.h"

namespace tarn::layout {
namespace {

/// The axes in the destination's order, innermost first, joined where both sides allow it.
std::vector<Extent> collapsed(std::vector<Extent> axes, std::int64_t element_bytes) {
  std::ranges::sort(axes, {}, &Extent::to_stride);
  std::vector<Extent> joined{{element_bytes, 1, 1}};
  for (const Extent& axis : axes) {
    if (axis.size == 1) continue;
    Extent& last = joined.back();
    if (axis.from_stride == last.size * last.from_stride &&
        axis.to_stride == last.size * last.to_stride) {
      last.size *= axis.size;
    } else {
      joined.push_back(axis);
    }
  }
  return joined;
}

Box make_box(Piece piece, DType dtype) {
  Box box;
  box.from_offset = piece.from_offset;
  box.to_offset = piece.to_offset;
  box.route = piece.route;
  box.element_bytes = static_cast<int>(size_of(dtype));
  // Only the destination decides which axes of a fill can be joined.
  if (box.route.is_fill) {
    for (Extent& axis : piece.axes) axis.from_stride = axis.to_stride;
  }
  std::vector<Extent> axes = collapsed(std::move(piece.axes), box.element_bytes);
  if (std::ssize(axes) > down) {
    const auto distance = [](const Extent& axis) { return std::abs(axis.from_stride); };
    const auto nearest = std::ranges::min_element(axes.begin() + down, axes.end(), {}, distance);
    std::rotate(axes.begin() + down, nearest, nearest + 1);
  }
  box.rank = std::max<int>(static_cast<int>(axes.size()), tile_rank);
  std::ranges::copy(axes, box.axes);
  return box;
}

using PreparePieces = Kernel (*)(const Pieces&, const KernelSpec&);

/// A kernel that knows of one output only.
Kernel prepare_output(Pieces pieces, PreparePieces prepare, KernelSpec spec, std::size_t output) {
  std::erase_if(pieces,
                [&](const Piece& piece) { return std::cmp_not_equal(piece.route.output, output); });
  if (spec.requests[output] == Request::null || spec.outputs[output].size() == 0) return {};
  for (Piece& piece : pieces) piece.route.output = 0;
  spec.outputs = spec.outputs.subspan(output, 1);
  spec.requests = spec.requests.subspan(output, 1);
  return adding_through_scratch([&](const KernelSpec& own) { return prepare(pieces, own); })(spec);
}

Kernel prepare_each_output(const Pieces& pieces, PreparePieces prepare, const KernelSpec& spec) {
  Kernel all;
  std::vector<Kernel> kernels;
  for (std::size_t output = 0; output < spec.outputs.size(); ++output) {
    const Kernel& kernel = kernels.emplace_back(prepare_output(pieces, prepare, spec, output));
    if (kernel.run) all.name = kernel.name;
    all.scratch_bytes = std::max(all.scratch_bytes, kernel.scratch_bytes);
    all.held_bytes += kernel.held_bytes;
  }
  all.run = [kernels = std::move(kernels)](const KernelCall& call) {
    for (std::size_t output = 0; output < kernels.size(); ++output) {
      KernelCall own = call;
      own.outputs = call.outputs.subspan(output, 1);
      if (kernels[output].run) kernels[output].run(own);
    }
  };
  return all;
}

}  // namespace

PrepareFunction preparing_pieces(FPieces::Value pieces_of, PreparePieces prepare) {
  return [pieces_of = std::move(pieces_of), prepare](const KernelSpec& spec) {
    const bool adds = std::ranges::count(spec.requests, Request::add) > 0;
    return adds ? prepare_each_output(pieces_of(spec), prepare, spec)
                : prepare(pieces_of(spec), spec);
  };
}

Op& copy_by_pieces(Op& op, FPieces::Value pieces_of) {
  op.set<FCompute<Cpu>>(preparing_pieces(pieces_of, cpu::prepare));
  return op.set<FPieces>(std::move(pieces_of));
}

Dims byte_strides(const TensorType& type) {
  Dims strides = type.shape;
  // The other sizes of an empty tensor may be too large to multiply.
  auto stride = static_cast<std::int64_t>(type.size() > 0 ? size_of(type.dtype) : 0);
  for (int axis = strides.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= type.shape[axis];
  }
  return strides;
}

Piece strided_piece(const Dims& shape, const Dims& from_strides, const Dims& to_strides) {
  Piece piece;
  for (int axis = 0; axis < shape.size(); ++axis) {
    piece.axes.push_back({shape[axis], from_strides[axis], to_strides[axis]});
  }
  return piece;
}

Pieces product(const Pieces& left, const Pieces& right) {
  Pieces pieces;
  for (const Piece& a : left) {
    for (const Piece& b : right) {
      Piece& both = pieces.emplace_back(
          Piece{a.from_offset + b.from_offset, a.to_offset + b.to_offset, a.axes, a.route});
      both.axes.insert(both.axes.end(), b.axes.begin(), b.axes.end());
    }
  }
  return pieces;
}

std::vector<Box> boxes_of(const Pieces& pieces, DType dtype, std::span<const Request> requests) {
  std::vector<Box> boxes;
  for (const Piece& piece : pieces) {
    const bool is_empty = std::ranges::count(piece.axes, 0, &Extent::size) > 0;
    if (is_empty || requests.data()[piece.route.output] == Request::null) continue;
    boxes.push_back(make_box(piece, dtype));
  }
  return boxes;
}

// Near-square tiles, so that both sides are touched in long runs. Cuts are at powers of two, and
// so at whole vectors.
void cut_into_tiles(Box& box, std::int64_t tile_bytes) {
  std::int64_t room = tile_bytes;
  const auto take = [&](TileAxis axis, std::int64_t most) {
    const std::int64_t size = box.axes[axis].size;
    box.tile_size[axis] =
        static_cast<int>(size <= most ? size : std::bit_floor<std::uint64_t>(most));
    room /= box.tile_size[axis];
  };
  take(cell, room);
  const std::int64_t side = std::int64_t{1} << (std::bit_width<std::uint64_t>(room) / 2);
  take(across, std::max(side, room / box.axes[down].size));
  take(down, room);
  take(deep, room);
  for (int axis = 0; axis < box.rank; ++axis) {
    const std::int64_t step = axis < tile_rank ? box.tile_size[axis] : 1;
    box.tiles[axis] = ceil_div(box.axes[axis].size, step);
    box.tile_count *= box.tiles[axis];
  }
}

}  // namespace tarn::layout
