#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "bench/cpu/measure.h"

namespace tarn::bench {

/// What a run's figures depend on.
struct Setting {
  std::string processor;
  std::string instruction_set;
  int threads = 0;
  std::uint64_t seed = 0;
  std::vector<std::string> peers;
};

void print_setting(const Setting& setting);

/// Prints the `most_rows` worst measurements of one suite, then the means of each of its columns.
void print_suite(std::span<const Measurement> measurements, std::size_t most_rows);

std::string to_json(const Setting& setting, std::span<const Measurement> measurements);

}  // namespace tarn::bench
