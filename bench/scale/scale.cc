// How time grows with a graph, and memory with the number of runs. It prints Markdown tables, and
// fails if either grows faster than it should.

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "tarn/tarn.h"

namespace tarn::bench {
namespace {

Symbol image() { return input("x", {"batch", 8, "height", "width"}); }

Symbol weights(std::int64_t number, const Dims& shape) {
  return parameter(fmt::format("w{}", number), Tensor::zeros(shape, DType::float32));
}

// Each of these makes about `nodes` ONNX nodes.

Model chain(int nodes) {
  const Symbol x = image();
  Symbol y = x;
  for (int i = 0; i < nodes; i += 2) y = tanh(y + x);
  return Model({x}, {y});
}

Model residual_blocks(int nodes) {
  const Symbol x = image();
  Symbol y = x;
  for (int i = 0; i < nodes; i += 4) {
    y = max_pool(relu(conv(y, weights(i, {8, 8, 1, 1})) + y), {3, 3}, {1, 1}, {1, 1});
  }
  return Model({x}, {y});
}

Model branches(int nodes) {
  const Symbol x = image();
  std::vector<Symbol> parts;
  for (int i = 0; i < nodes; i += 2) parts.push_back(relu(x * weights(i, {8, 1, 1})));
  return Model({x}, {concat(parts, 1)});
}

Model many_outputs(int nodes) {
  const Symbol x = image();
  std::vector<Symbol> outputs{x};
  for (int i = 0; i < nodes; ++i) outputs.push_back(tanh(outputs.back()));
  return Model({x}, outputs);
}

Model shape_arithmetic(int nodes) {
  const Symbol x = image();
  Symbol y = x;
  for (int i = 0; i < nodes; i += 4) y = reshape_to(tanh(flatten(y)), shape_of(y));
  return Model({x}, {y});
}

Model constants(int nodes) {
  const Symbol x = image();
  Symbol fixed = weights(0, {8, 1, 1});
  for (int i = 0; i < nodes; ++i) fixed = tanh(fixed);
  return Model({x}, {x + fixed});
}

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Times {
  double load, bind;
};

Times microseconds_a_node(Model (*make)(int), int nodes) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("tarn-{}.onnx", getpid());
  save_onnx(make(nodes), path);
  std::optional<Executor> executor;
  const double load = seconds_of([&] { executor.emplace(load_onnx(path)); });
  std::filesystem::remove(path);
  const double bind = seconds_of([&] { executor->prepare({{{1, 8, 4, 4}}}); });
  return {1e6 * load / nodes, 1e6 * bind / nodes};
}

/// Ten times the nodes would take ten times as long each if a step were quadratic. Up to three
/// times is what falling out of the caches costs.
bool time_is_linear() {
  const std::pair<const char*, Model (*)(int)> graphs[] = {{"a chain", chain},
                                                           {"residual blocks", residual_blocks},
                                                           {"branches into one Concat", branches},
                                                           {"every value an output", many_outputs},
                                                           {"shape arithmetic", shape_arithmetic},
                                                           {"a chain of constants", constants}};
  fmt::print("| graph | load, 10,000 nodes | 100,000 | bind, 10,000 nodes | 100,000 |\n");
  fmt::print("|---|--:|--:|--:|--:|\n");
  bool is_linear = true;
  for (const auto& [name, make] : graphs) {
    const Times small = microseconds_a_node(make, 10'000);
    const Times large = microseconds_a_node(make, 100'000);
    fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} | {:.0f} |\n", name, small.load, large.load,
               small.bind, large.bind);
    std::fflush(stdout);
    is_linear = is_linear && large.load < 3 * small.load && large.bind < 3 * small.bind;
  }
  return is_linear;
}

double resident_mebibytes() {
  double all_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * getpagesize() / (1 << 20);
}

/// No shape comes twice before the plan cache has dropped it, so every run binds.
bool memory_is_flat() {
  Executor executor(residual_blocks(4), {.threads = 1});
  fmt::print("| runs | resident MiB | cached plans |\n|--:|--:|--:|\n");
  double settled = 0;
  for (std::int64_t run = 1; run <= 100'000; ++run) {
    const Dims shape{1 + run % 5, 8, 1 + run % 37, 1 + run % 131};
    const Tensor x = Tensor::zeros(shape, DType::float32);
    executor.run(x);
    relu(x);
    if (run == 25'000) settled = resident_mebibytes();
    if (run % 25'000 != 0) continue;
    fmt::print("| {} | {:.1f} | {} |\n", run, resident_mebibytes(), executor.cached_plan_count());
  }
  return resident_mebibytes() < 1.05 * settled;
}

}  // namespace
}  // namespace tarn::bench

int main() {
  // Memory first, while the allocator holds nothing that could hide growth.
  const bool is_flat = tarn::bench::memory_is_flat();
  fmt::print("\nMicroseconds a node:\n\n");
  const bool is_linear = tarn::bench::time_is_linear();
  if (!is_flat) fmt::print(stderr, "memory grows with the number of runs\n");
  if (!is_linear) fmt::print(stderr, "time grows faster than the graph\n");
  return is_flat && is_linear ? 0 : 1;
}
