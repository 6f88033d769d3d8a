// tarn bench

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/setup.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "tarn/core/backend.h"
#include "tarn/core/cpu.h"

namespace tarn::cli {
namespace {

struct Workload {
  Model model;
  std::vector<Tensor> inputs;
};

struct NodeTime {
  ProfileEntry entry;
  double mean_us = 0;
  double percent = 0;
};

struct Measurement {
  double percentile(std::size_t percent) const { return times_us[times_us.size() * percent / 100]; }
  double median() const { return (percentile(50) + times_us[(times_us.size() - 1) / 2]) / 2; }

  /// Sorted.
  std::vector<double> times_us;
  /// The slowest first.
  std::vector<NodeTime> profile;
};

/// Floats lie in [-1, 1). Integers of more than 8 bits are likely to be indices, so they are 0.
Tensor random_tensor(const TensorType& type, std::mt19937& random) {
  const Tensor tensor = Tensor::zeros(type);
  std::uniform_real_distribution<float> uniform(-1, 1);
  visit_dtype(type.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (is_floating(dtype_of<T>)) {
      std::generate_n(tensor.data<T>(), tensor.size(), [&] { return T(uniform(random)); });
    } else if constexpr (sizeof(T) == 1) {
      constexpr unsigned choices = std::is_same_v<T, bool> ? 2 : 256;
      std::generate_n(tensor.data<T>(), tensor.size(), [&] { return T(random() % choices); });
    }
  });
  return tensor;
}

Workload make_workload(const Model& model, const BenchArguments& arguments,
                       const ExecutorOptions& options) {
  std::mt19937 random;
  std::vector<Tensor> inputs;
  for (const TensorType& type : input_types(model, arguments.shapes)) {
    inputs.push_back(random_tensor(type, random).to(options.device));
  }
  if (!arguments.backward) return {model, inputs};
  // The outputs' gradients are real inputs: constant ones could be folded away with the work.
  std::vector<Tensor> seeds;
  for (const TensorType& type : Executor(model, options).prepare_for(inputs).outputs) {
    seeds.push_back(is_floating(type.dtype) ? random_tensor(type, random).to(options.device)
                                            : Tensor());
  }
  const Model both_ways = with_gradients(model, seeds, inputs);
  return {both_ways, inputs};
}

/// Runs a workload into the same outputs again and again, all on the executor's device.
class Stopwatch {
 public:
  Stopwatch(const Workload& workload, const ExecutorOptions& options)
      : executor(workload.model, options),
        inputs_(workload.inputs),
        backend_(Backend::of(options.device)) {
    for (const TensorType& type : executor.prepare_for(inputs_).outputs) {
      outputs_.push_back(Tensor::empty(type, options.device));
    }
    time_runs(2, /*least_us=*/1e5);
    executor.reset_profile();
  }

  /// At least `count` runs, and more until they add up to `least_us`.
  std::vector<double> time_runs(std::size_t count, double least_us = 0) {
    constexpr std::size_t enough_runs = 100'000;
    std::vector<double> times;
    double total = 0;
    while (times.size() < count || (total < least_us && times.size() < enough_runs)) {
      total += times.emplace_back(time_one_run());
    }
    return times;
  }

  Executor executor;

 private:
  double time_one_run() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    executor.run_into(inputs_, outputs_);
    backend_.synchronize(nullptr);
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }

  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  Backend& backend_;
};

/// In runs of its own, so that the profiler's clocks do not slow the timed ones.
std::vector<NodeTime> profile(const Workload& workload, ExecutorOptions options, std::size_t runs) {
  options.profile = true;
  Stopwatch stopwatch(workload, options);
  stopwatch.time_runs(runs);
  std::vector<NodeTime> nodes;
  double total_us = 0;
  for (const ProfileEntry& entry : stopwatch.executor.profile()) {
    nodes.push_back({entry, entry.total_seconds * 1e6 / static_cast<double>(runs)});
    total_us += nodes.back().mean_us;
  }
  for (NodeTime& node : nodes) node.percent = total_us > 0 ? 100 * node.mean_us / total_us : 0;
  std::ranges::sort(nodes, std::greater(), &NodeTime::mean_us);
  return nodes;
}

Measurement measure(const Workload& workload, const BenchArguments& arguments,
                    const ExecutorOptions& options) {
  const bool is_counted = arguments.runs > 0;
  const auto runs = static_cast<std::size_t>(is_counted ? arguments.runs : 5);
  Measurement result{Stopwatch(workload, options).time_runs(runs, is_counted ? 0 : 1e6), {}};
  std::ranges::sort(result.times_us);
  if (arguments.profile) result.profile = profile(workload, options, result.times_us.size());
  return result;
}

void print_json(const BenchArguments& arguments, const ExecutorOptions& options, const Model& model,
                const Workload& workload, const Measurement& result) {
  using Json = nlohmann::ordered_json;
  Json json{{"model", arguments.model.path},  {"device", to_string(options.device)},
            {"threads", options.threads},     {"instruction_set", active_instruction_set()},
            {"backward", arguments.backward}, {"shapes", Json::object()},
            {"runs", result.times_us.size()}, {"median_us", result.median()},
            {"min_us", result.percentile(0)}, {"p90_us", result.percentile(90)}};
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const Dims& shape = workload.inputs[i].shape();
    json["shapes"][model.inputs()[i].name()] = std::vector(shape.begin(), shape.end());
  }
  if (arguments.profile) json["profile"] = Json::array();
  for (const auto& [entry, mean_us, percent] : result.profile) {
    json["profile"].push_back({{"op", entry.op},
                               {"node", entry.node},
                               {"kernel", entry.kernel},
                               {"mean_us", mean_us},
                               {"percent", percent}});
  }
  print_verbatim(json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n');
}

void print_text(const BenchArguments& arguments, const ExecutorOptions& options, const Model& model,
                const Workload& workload, const Measurement& result) {
  const std::string where =
      options.device.is_cpu()
          ? fmt::format("cpu ({}, {} thread(s))", active_instruction_set(), options.threads)
          : to_string(options.device);
  print_line(fmt::format("{}, {}, on {}", arguments.model.path,
                         arguments.backward ? "forward and backward" : "forward", where));
  Table table;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    table.push_back({model.inputs()[i].name(), to_string(workload.inputs[i].type())});
  }
  print_table(table);
  print_line(fmt::format("median {:.1f} us, min {:.1f} us, 90% within {:.1f} us, over {} runs",
                         result.median(), result.percentile(0), result.percentile(90),
                         result.times_us.size()));
  if (!arguments.profile) return;
  table = {{}, {"   mean us", " share", "operator", "node", "kernel"}};
  for (const auto& [entry, mean_us, percent] : result.profile) {
    table.push_back({fmt::format("{:10.2f}", mean_us), fmt::format("{:5.1f}%", percent), entry.op,
                     entry.node, entry.kernel});
  }
  print_table(table);
}

}  // namespace

ExitStatus execute(const BenchArguments& arguments) {
  const ExecutorOptions options = executor_options(arguments.target);
  const Model model = load_model(arguments.model);
  const Workload workload = make_workload(model, arguments, options);
  const Measurement result = measure(workload, arguments, options);
  (arguments.json ? print_json : print_text)(arguments, options, model, workload, result);
  return ExitStatus::success;
}

}  // namespace tarn::cli
