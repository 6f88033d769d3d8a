#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tarn::layout::cpu {

/// Copies cells of `Least` to 2 * `Least` bytes with two moves that overlap, which beats a call.
/// With `Exact`, they have just `Least`. With a `Least` of 0, they have any size.
template <std::size_t Least, bool Exact = false>
struct CellCopier {
  std::size_t bytes;

  [[gnu::always_inline]] void operator()(std::uint8_t* to, const std::uint8_t* from) const {
    std::memcpy(to, from, Least > 0 ? Least : bytes);
    if constexpr (Least > 0 && !Exact) std::memcpy(to + bytes - Least, from + bytes - Least, Least);
  }
};

/// Calls `visit` with the copier for cells of this size.
template <class Visit>
void with_cell_copier(std::size_t bytes, const Visit& visit) {
  if (bytes == 1) return visit(CellCopier<1, true>{bytes});
  if (bytes == 4) return visit(CellCopier<4, true>{bytes});
  // The smallest class whose two moves reach the end.
  switch (std::bit_width(bytes - 1)) {
    case 1:
    case 2: return visit(CellCopier<2>{bytes});
    case 3: return visit(CellCopier<4>{bytes});
    case 4: return visit(CellCopier<8>{bytes});
    case 5: return visit(CellCopier<16>{bytes});
    case 6: return visit(CellCopier<32>{bytes});
    case 7: return visit(CellCopier<64>{bytes});
    default: return visit(CellCopier<0>{bytes});
  }
}

}  // namespace tarn::layout::cpu
