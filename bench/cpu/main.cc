// Times Tarn beside its peers and the streaming floor. docs/performance.md has the method.

#include <fmt/os.h>
#include <omp.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "bench/cpu/onednn_peer.h"
#include "bench/cpu/python_peer.h"
#include "bench/cpu/report.h"
#include "bench/cpu/suites.h"
#include "core/fail.h"
#include "tarn/core/cpu.h"

namespace tarn::bench {
namespace {

using Names = std::vector<std::string>;

struct Options {
  Names suites;
  Names cases;
  Names layouts;
  Names passes;
  Names dtypes;
  Names peers;
  std::string python;
  std::string json_file;
  std::uint64_t seed = std::random_device()() % 1'000'000;
  int count = 100;
  int threads = 2;
  int rounds = 3;
  double turn_ms = 4;
  std::size_t rows = 1000;
  bool no_avx512 = false;
};

std::vector<Suite> all_suites(std::uint64_t seed, int count) {
  std::vector<Suite> suites = pooling_suites(seed, count);
  std::ranges::move(reduce_and_broadcast_suites(seed, count), std::back_inserter(suites));
  return suites;
}

void declare_options(CLI::App& app, Options& options) {
  const auto choose = [&](const char* flag, Names& chosen, const char* help, const Names& choices) {
    app.add_option(flag, chosen, help)->delimiter(',')->check(CLI::IsMember(choices));
  };
  Names suites;
  for (const Suite& suite : all_suites(0, 0)) suites.push_back(suite.name);
  choose("--suite", options.suites, "Only these suites", suites);
  app.add_option("--case", options.cases, "Only cases whose \"name: problem\" has such a part");
  choose("--layout", options.layouts, "Only these layouts", {"first", "last", "16c"});
  choose("--pass", options.passes, "Only these passes", {"forward", "training", "backward"});
  choose("--dtype", options.dtypes, "Only these element types",
         {"float32", "float16", "bfloat16", "int8", "uint8"});
  choose("--peers", options.peers, "Only these peers; without --python, only onednn runs",
         {"none", "onednn", "pytorch", "onnxruntime", "numpy"});
  app.add_option("--python", options.python, "The interpreter that has the Python peers")
      ->check(CLI::ExistingFile);
  app.add_option("--seed", options.seed, "For the drawn suites; a fresh one by default");
  app.add_option("--json", options.json_file, "Also write every figure to this file")->take_last();
  app.add_flag("--no-avx512", options.no_avx512,
               "Hold Tarn to AVX2; scripts/bench also holds the peers");

  app.option_defaults()->always_capture_default();
  app.add_option("--count", options.count, "Problems in each drawn suite")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--threads", options.threads, "Threads for everyone")->check(CLI::Range(1, 1024));
  app.add_option("--rounds", options.rounds, "Turns for each contender")
      ->check(CLI::Range(1, 1000));
  app.add_option("--turn-ms", options.turn_ms, "The length of a turn")
      ->check(CLI::Range(0.01, 60'000.0));
  app.add_option("--rows", options.rows, "Print only this many of a suite's worst cases");
  app.add_flag_callback(
      "--quick",
      [&] {
        options.rounds = 2;
        options.turn_ms = 2;
      },
      "Two rounds of 2 ms turns");
}

bool allows(const Names& filter, const std::string& name) {
  return filter.empty() || name.empty() || std::ranges::count(filter, name) > 0;
}

bool is_selected(const Options& options, const Problem& problem) {
  const Task& task = problem.task;
  const std::string title = problem.name + ": " + describe(task.operation);
  const auto in_title = [&](const std::string& part) { return title.find(part) != title.npos; };
  return (options.cases.empty() || std::ranges::any_of(options.cases, in_title)) &&
         allows(options.layouts, layout_name(task.operation)) &&
         allows(options.passes, to_string(task.pass)) &&
         allows(options.dtypes, to_string(task.dtype));
}

std::vector<Peer> start_peers(const Options& options) {
  std::vector<Peer> peers;
  if (allows(options.peers, "onednn")) peers.push_back(onednn_peer());
  for (const char* name : {"pytorch", "onnxruntime", "numpy"}) {
    if (!allows(options.peers, name)) continue;
    if (!options.python.empty()) {
      peers.push_back(python_peer(std::filesystem::absolute(options.python), name));
    } else if (!options.peers.empty()) {
      fail("the peer {} needs --python", name);
    }
  }
  return peers;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown processor";
}

std::vector<Measurement> run_suite(const Suite& suite, std::span<const Peer> peers,
                                   const Options& options) {
  const Clock::time_point start = Clock::now();
  std::vector<Measurement> measurements;
  for (const Problem& problem : suite.problems) {
    if (!is_selected(options, problem)) continue;
    const Task& task = problem.task;
    const auto title = [&] {
      return fmt::format("{}: {} {} {}", problem.name, describe(task.operation),
                         layout_name(task.operation), to_string(task.pass));
    };
    measurements.push_back(with_context(title, [&] {
      return measure(suite.name, problem, peers, {options.rounds, options.turn_ms / 1000});
    }));
  }
  if (!measurements.empty()) {
    fmt::print("\n== {} ({:.1f} s)\n", suite.name, seconds_since(start));
    print_suite(measurements, options.rows);
    std::fflush(stdout);
  }
  return measurements;
}

int run(const Options& options) {
  omp_set_num_threads(options.threads);
  if (options.no_avx512 && active_instruction_set() == "AVX-512") use_instruction_set("AVX2");
  const std::vector<Peer> peers = start_peers(options);
  Setting setting{processor_name(), active_instruction_set(), options.threads, options.seed, {}};
  for (const Peer& peer : peers) setting.peers.push_back(peer.name);
  print_setting(setting);

  std::vector<Measurement> all;
  for (const Suite& suite : all_suites(options.seed, options.count)) {
    if (!allows(options.suites, suite.name)) continue;
    std::ranges::move(run_suite(suite, peers, options), std::back_inserter(all));
  }
  if (all.empty()) fail("no case matches the filters");
  if (!options.json_file.empty()) {
    fmt::output_file(options.json_file).print("{}\n", to_json(setting, all));
  }
  const auto failures = std::ranges::count_if(all, &Measurement::failed_check);
  if (failures > 0) fmt::print("\nNo peer agrees with Tarn in {} cases.\n", failures);
  return failures > 0 ? 1 : 0;
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  CLI::App app("Times Tarn beside its peers and the streaming floor, and checks the results.");
  tarn::bench::Options options;
  try {
    tarn::bench::declare_options(app, options);
    app.parse(argc, argv);
    return tarn::bench::run(options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "cpu_bench: {}\n", error.what());
    return 2;
  }
}
