#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tarn/core/tensor.h"

namespace tarn {

/// What a .safetensors file holds.
struct Safetensors {
  std::map<std::string, Tensor> tensors{};
  std::map<std::string, std::string> metadata{};
};

/// Loads host tensors, each in memory of its own.
Safetensors load_safetensors(const std::filesystem::path& path);

/// Saves tensors from any device, without their layouts. The file appears whole or not at all, and
/// the same contents give the same bytes.
void save_safetensors(const Safetensors& contents, const std::filesystem::path& path);

}  // namespace tarn
