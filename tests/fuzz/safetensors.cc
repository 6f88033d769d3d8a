#include "tarn/io/safetensors.h"

#include "tests/fuzz/target.h"

const bool tarn::fuzz::keeps_refused_inputs = true;

void tarn::fuzz::try_input(std::span<const std::byte> bytes) {
  for (const auto& [name, tensor] : load_safetensors(file_of(bytes)).tensors) read_all(tensor);
}
