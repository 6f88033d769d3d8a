#include "ops/reduce/cpu/source.h"

#include <cstring>
#include <utility>

namespace tarn::reduce::cpu {

const void* Source::address(Array operand, std::int64_t offset) const {
  return static_cast<const std::byte*>(inputs_[operand]) + offset * pass_.operand_bytes[operand];
}

std::int64_t Source::groups_in(Array array, const Piece& piece) const {
  return pass_.tiling.cut_axis().strides[array] == 0 ? 1 : piece.extent;
}

template <class Fill>
const void* Source::spread(Array array, const Piece& piece, std::int64_t offset, const Fill& fill) {
  Held& held = held_[array];
  if (held.offset == offset && held.extent >= piece.extent) return buffer(array);
  held = {offset, piece.extent};

  const auto& [folds, group_size] = pass_.spreads[array];
  const std::int64_t groups = groups_in(array, piece);
  const bool repeats_groups = groups < piece.extent;
  // The steps go back and forth between two buffers, and must end in the array's own.
  void* from = buffer(array);
  void* to = buffer(spare);
  if ((folds.size() % 2 == 1) != repeats_groups) std::swap(from, to);
  fill(from, groups * group_size);
  for (auto fold = folds.rbegin(); fold != folds.rend(); ++fold) {
    pass_.rows.repeat(from, to, {groups * fold->groups, fold->count, fold->width});
    std::swap(from, to);
  }
  if (repeats_groups) pass_.rows.repeat(from, to, {1, piece.extent, pass_.tiling.group_size});
  return buffer(array);
}

const void* Source::operand(Array array, const Piece& piece) {
  const std::int64_t offset = piece.offsets[array];
  const std::int64_t size = size_of(piece);
  const bool is_whole = groups_in(array, piece) * pass_.spreads[array].group_size == size;
  if (is_whole && pass_.plan.dtypes[array] == pass_.plan.accumulator &&
      offset + size <= pass_.readable[array]) {
    return address(array, offset);
  }
  return spread(array, piece, offset, [&](void* to, std::int64_t count) {
    pass_.loads[array](address(array, offset), to, count);
  });
}

const void* Source::elements(const Piece& piece, void* to) {
  const void* const first = operand(big, piece);
  if (pass_.outer == nullptr) return first;
  const void* second = operand(lhs, piece);
  if (pass_.inner != nullptr) {
    pass_.inner({.inputs = {{{second}, {operand(rhs, piece)}}},
                 .output = buffer(produced),
                 .columns = size_of(piece)});
    second = buffer(produced);
  }
  pass_.outer({.inputs = {{{first}, {second}}}, .output = to, .columns = size_of(piece)});
  return to;
}

const void* Source::references(const Piece& piece) {
  return spread(result, piece, 0, [&](void* to, std::int64_t count) {
    std::memcpy(to, buffer(reference), count * pass_.element_bytes);
  });
}

const void* Source::positions(const Piece& piece) {
  return spread(position, piece, 0, pass_.rows.enumerate);
}

}  // namespace tarn::reduce::cpu
