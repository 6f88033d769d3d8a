// A counter-based generator, on 32-bit words or vectors of them. It is included inside a scope
// that has the type `Word`, `word(number)` and `shift_right<Count>(word)`.
//
// Unlike Philox it gives one number for each counter, at the cost of four multiplications, so the
// elements can be visited in any order.

/// A bijection in which every bit of the input changes each bit of the output half of the time.
[[maybe_unused]] TARN_HOST_DEVICE static Word scramble(Word bits) {
  bits = (bits ^ shift_right<16>(bits)) * word(0x7FEB352DU);
  bits = (bits ^ shift_right<15>(bits)) * word(0x846CA68BU);
  return bits ^ shift_right<16>(bits);
}

/// Uniform below 2^random_bits.
[[maybe_unused]] TARN_HOST_DEVICE static Word random_number(const Keys& keys, Word counter) {
  return shift_right<32 - random_bits>(
      scramble(scramble(counter + word(keys.inner)) ^ word(keys.outer)));
}
