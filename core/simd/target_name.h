#pragma once

#include <cstdint>
#include <string>

namespace tarn {

/// What users see for a Highway target. A kernel names itself with `target_name(HWY_TARGET)`.
std::string target_name(std::int64_t target);

}  // namespace tarn
