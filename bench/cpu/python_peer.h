#pragma once

#include <string>

#include "bench/cpu/contender.h"

namespace tarn::bench {

/// A library that runs in a Python process of its own: "pytorch", "onnxruntime" or "numpy".
/// The process is stopped outside its turns, so that its idle threads cannot spin against others.
Peer python_peer(const std::string& interpreter, const std::string& library);

}  // namespace tarn::bench
