#include "tarn/io/npy.h"

#include "tests/fuzz/target.h"

const bool tarn::fuzz::keeps_refused_inputs = true;

void tarn::fuzz::try_input(std::span<const std::byte> bytes) { read_all(load_npy(file_of(bytes))); }
