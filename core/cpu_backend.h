#pragma once

#include "tarn/core/backend.h"

namespace tarn {

Backend& cpu_backend();

}  // namespace tarn
