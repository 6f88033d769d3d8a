#pragma once

// Strided copying, for every operator that only moves elements. Such an operator says which pieces
// of its inputs go where, and gets its kernels for all devices from that.

#include <functional>
#include <vector>

#include "ops/add_request.h"
#include "ops/layout/box.h"
#include "tarn/graph/kernel.h"

namespace tarn::layout {

/// Elements that have constant strides on both sides. Its axes may be in any order, and source
/// strides may be zero or negative. All is in bytes.
struct Piece {
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
  std::vector<Extent> axes{};
  Route route{};
};
using Pieces = std::vector<Piece>;

/// Pieces that together cover every output once.
struct FPieces {
  using Value = std::function<Pieces(const KernelSpec&)>;
};

/// Sets FPieces and the CPU kernel. A GPU library gives its kernel to all that have FPieces.
Op& copy_by_pieces(Op& op, FPieces::Value pieces_of);

/// FCompute for any requests, from a device's kernel that only writes.
PrepareFunction preparing_pieces(FPieces::Value pieces_of,
                                 Kernel (*prepare)(const Pieces&, const KernelSpec&));

/// The step along each axis of a dense tensor.
Dims byte_strides(const TensorType& type);
/// An array of `shape`, with one stride for each axis on each side.
Piece strided_piece(const Dims& shape, const Dims& from_strides, const Dims& to_strides);
/// Every piece of `left` with the axes of every piece of `right`. Routes are those of `left`.
Pieces product(const Pieces& left, const Pieces& right);

/// The pieces that have elements and whose outputs are wanted, not yet cut into tiles.
std::vector<Box> boxes_of(const Pieces& pieces, DType dtype, std::span<const Request> requests);
/// Gives the box tiles of at most `tile_bytes`.
void cut_into_tiles(Box& box, std::int64_t tile_bytes);

}  // namespace tarn::layout
