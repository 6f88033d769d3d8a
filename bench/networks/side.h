#pragma once

// One side of a comparison, in a process of its own. bench/tarn_bench/networks/process.py has the
// conversation, and is its other end.

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "bench/cpu/contender.h"
#include "tarn/io/npy.h"

namespace tarn::bench {

struct Job {
  /// "infer" or "train".
  std::string work;
  std::filesystem::path model;
  std::filesystem::path folder;
  std::string configuration;
  std::vector<Tensor> inputs{};
};

struct Loaded {
  std::function<void()> call;
  std::function<std::vector<Tensor>()> results;
};

inline void reply(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

inline void serve(Job job, const std::string& name, Loaded (&load)(const Job&)) {
  const auto file = [&](const char* stem, std::size_t number) {
    return job.folder / fmt::format("{}_{}.npy", stem, number);
  };
  while (exists(file("input", job.inputs.size()))) {
    job.inputs.push_back(load_npy(file("input", job.inputs.size())));
  }
  reply(name);
  Loaded loaded;
  for (std::string request; std::getline(std::cin, request);) {
    const Clock::time_point start = Clock::now();
    if (request == "load") loaded = load(job);
    if (request == "save") {
      std::size_t number = 0;
      for (const Tensor& result : loaded.results()) save_npy(result, file("output", number++));
    } else {
      for (int calls = request == "load" ? 1 : std::stoi(request); calls > 0; --calls)
        loaded.call();
    }
    reply(fmt::format("{}", seconds_since(start)));
  }
}

/// The whole of a side's `main`.
inline int run_side(int argc, char** argv, const std::string& name, Loaded (&load)(const Job&)) {
  try {
    if (argc != 5) throw std::runtime_error("scripts/bench starts this program");
    serve({argv[1], argv[2], argv[3], argv[4]}, name, load);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", name, error.what());
    return 2;
  }
}

}  // namespace tarn::bench
