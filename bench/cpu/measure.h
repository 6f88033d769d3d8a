#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/cpu/contender.h"

namespace tarn::bench {

/// Each contender has one turn in each round.
struct Schedule {
  int rounds = 3;
  double turn_seconds = 0.004;
};

struct PeerTime {
  std::string library;
  std::string configuration;
  double seconds = 0;
};

/// Times are seconds a call.
struct Measurement {
  std::string suite;
  Problem problem;
  double tarn = 0;
  double floor = 0;
  /// What the floor reads and writes.
  std::size_t bytes = 0;
  std::optional<double> baseline{};
  /// The fastest peer whose result agrees with Tarn's.
  std::optional<PeerTime> best_peer{};
  /// The faster ones, whose results do not.
  std::vector<PeerTime> dissenters{};

  /// Whether peers ran the problem and none of them agrees with Tarn.
  bool failed_check() const { return !best_peer && !dissenters.empty(); }
};

/// Times Tarn, the floor and the peers in turns, and checks what the timed calls computed.
Measurement measure(const std::string& suite, const Problem& problem, std::span<const Peer> peers,
                    const Schedule& schedule);

}  // namespace tarn::bench
