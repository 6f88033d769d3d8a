// One kernel serves every pair of types: its branches on them are the same for all threads.

#include <cmath>

#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "ops/add_request.h"
#include "ops/cuda/families.h"
#include "ops/quantize/plan.h"

namespace tarn::quantization::gpu {
namespace {

using namespace tarn::gpu;

/// Calls `visit` with a value of the C++ type of `dtype`.
template <class Visit>
__device__ void with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float16: return visit(float16{});
    case DType::bfloat16: return visit(bfloat16{});
    case DType::int8: return visit(std::int8_t{});
    case DType::uint8: return visit(std::uint8_t{});
    case DType::int16: return visit(std::int16_t{});
    case DType::uint16: return visit(std::uint16_t{});
    case DType::int32: return visit(std::int32_t{});
    default: return visit(float{});
  }
}

__device__ float load(const void* from, DType dtype, std::int64_t index) {
  float value = 0;
  with_type(dtype, [&](auto type) {
    value = convert<float>(static_cast<const decltype(type)*>(from)[index]);
  });
  return value;
}

__device__ void store(void* to, DType dtype, std::int64_t index, float value) {
  with_type(dtype, [&](auto type) {
    static_cast<decltype(type)*>(to)[index] = convert<decltype(type)>(value);
  });
}

struct Dividers {
  Divider<std::int64_t> inner, count, block_size;
};

__global__ void convert_linearly(const void* x, const void* scales, const void* zeros, void* y,
                                 Plan plan, Dividers by) {
  for (auto i = grid_thread(); i < plan.size; i += grid_threads()) {
    std::int64_t index = 0;
    if (plan.scale_count > 1) {
      const auto [line, position] = by.inner.divide(i);
      const auto [outer, middle] = by.count.divide(line);
      index = plan.scale_index(outer, by.block_size.quotient(middle), position);
    }
    const float scale = load(scales, plan.real, index);
    const float zero = load(zeros, plan.integer, index);
    if (plan.direction == Direction::dequantize) {
      store(y, plan.real, i, (load(x, plan.integer, i) - zero) * scale);
    } else {
      store(y, plan.integer, i, std::rint(load(x, plan.real, i) / scale) + zero);
    }
  }
}

Kernel prepare(const Plan& plan) {
  using By = Divider<std::int64_t>;
  const Dividers dividers{By(plan.inner), By(plan.count), By(plan.block_size)};
  const auto run = [=](const KernelCall& call) {
    launch(convert_linearly, threads_for_each(plan.size), call.stream, call.inputs[0],
           call.inputs[1], call.inputs[2], call.outputs[0], plan, dividers);
  };
  return {.run = run, .name = "quantize"};
}

}  // namespace
}  // namespace tarn::quantization::gpu

void tarn::gpu::register_quantize(Registry& registry) {
  using quantization::Direction;
  const auto add = [&](const char* name, Direction direction) {
    registry.at(name).set<FCompute<Gpu>>(
        adding_through_scratch([direction](const KernelSpec& spec) {
          return quantization::gpu::prepare(quantization::Plan(direction, spec));
        }));
  };
  add("QuantizeLinear", Direction::quantize);
  add("DequantizeLinear", Direction::dequantize);
}
