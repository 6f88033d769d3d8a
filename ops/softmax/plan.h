#pragma once

#include <cstdint>

#include "tarn/graph/kernel.h"

namespace tarn::softmaxes {

enum class Form : std::uint8_t { probabilities, logarithms };

/// A softmax over the middle axis of [outer, count, inner].
struct Plan {
  Form form = Form::probabilities;
  std::int64_t outer = 1;
  std::int64_t count = 1;
  std::int64_t inner = 1;
  DType dtype = DType::float32;
  Request request = Request::write;
};

Plan make_plan(Form form, const KernelSpec& spec);

namespace cpu {
Kernel prepare(const Plan& plan, int threads);
}

}  // namespace tarn::softmaxes
