#pragma once

// Tells a user what a file is, when it is not what was asked for.

#include <cstddef>
#include <string_view>

namespace tarn {

/// How much of a file's start the functions below look at.
inline constexpr std::size_t file_kind_bytes = 256;

inline constexpr std::string_view npy_mark = "\x93NUMPY";

bool looks_like_safetensors(std::string_view start);
bool looks_like_lfs_pointer(std::string_view start);
bool looks_like_png(std::string_view start);
bool looks_like_jpeg(std::string_view start);

/// For a file that has turned out not to be `wanted`, such as "an ONNX model". Throws if its start
/// shows what it is instead, as for a Git LFS pointer or a PyTorch checkpoint.
void refuse_known_kind(std::string_view start, std::string_view wanted);

}  // namespace tarn
