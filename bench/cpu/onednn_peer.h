#pragma once

#include "bench/cpu/contender.h"

namespace tarn::bench {

/// oneDNN, in this process. It shares Tarn's OpenMP runtime and threads, so that neither's idle
/// threads spin against the other's.
Peer onednn_peer();

}  // namespace tarn::bench
