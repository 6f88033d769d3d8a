#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/cuda/families.h"
#include "ops/dropout/plan.h"
#include "ops/floating.h"

namespace tarn::dropouts::gpu {
namespace {

using namespace tarn::gpu;
using Word = std::uint32_t;

TARN_HOST_DEVICE Word word(Word number) { return number; }

template <int Count>
TARN_HOST_DEVICE Word shift_right(Word bits) {
  return bits >> Count;
}

#include "ops/dropout/generator-inl.h"

/// So that hashing the key is a small part of a thread's work.
constexpr int packs_for_each_thread = 4;

template <class T>
__global__ void drop(const T* x, const std::int64_t* key, T* y, Plan plan,
                     Divider<std::int64_t> columns, Divider<std::int64_t> rows) {
  constexpr int lanes = lanes_of<T>;
  const Keys keys = plan.keys(key);
  for (auto start = grid_thread() * lanes; start < plan.size; start += grid_threads() * lanes) {
    auto pack = load_some<lanes>(x + start, plan.size - start);
    const auto before =
        plan.adds ? load_some<lanes>(y + start, plan.size - start) : decltype(pack){};
    const Division<std::int64_t> in_line = columns.divide(start);
    std::int64_t line = in_line.quotient;
    std::int64_t column = in_line.remainder;
    Word counter = 0;
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      if (i == 0 || column == 0) {
        const auto [outer, row] = rows.divide(line);
        counter = plan.counter(outer, row, column);
      }
      const bool is_dropped = random_number(keys, counter) < plan.threshold;
      const Compute<T> value = is_dropped ? 0 : widen(pack[i]) * static_cast<Compute<T>>(plan.gain);
      pack[i] = narrow<T>(plan.adds ? value + widen(before[i]) : value);
      counter += plan.counter(0, 0, 1);
      if (++column < plan.columns) continue;
      column = 0;
      ++line;
    }
    store_some(y + start, pack, plan.size - start);
  }
}

template <class T>
Kernel prepare_for(const Plan& plan) {
  const LaunchShape shape =
      threads_for_each(ceil_div<std::int64_t>(plan.size, lanes_of<T> * packs_for_each_thread));
  const Divider<std::int64_t> columns(plan.columns), rows(plan.rows);
  const auto run = [=](const KernelCall& call) {
    launch(drop<T>, shape, call.stream, call.input<T>(0), call.input<std::int64_t>(1),
           call.output<T>(0), plan, columns, rows);
  };
  return {.run = run, .name = "dropout"};
}

Kernel prepare(const KernelSpec& spec) {
  const Plan plan(spec);
  return visit_floating(plan.dtype,
                        [&]<class T>(std::type_identity<T>) { return prepare_for<T>(plan); });
}

}  // namespace
}  // namespace tarn::dropouts::gpu

void tarn::gpu::register_dropout(Registry& registry) {
  registry.at("RandomDropout").set<FCompute<Gpu>>(dropouts::gpu::prepare);
}
