#include "bench/cpu/measure.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/cpu/data.h"
#include "bench/cpu/floor.h"
#include "bench/cpu/tarn_run.h"

namespace tarn::bench {
namespace {

/// The median time of a call over several batches, after one call that warms the caches.
double take_turn(const Contender& contender, double turn_seconds) {
  constexpr double too_long_to_need_warming = 0.05;
  constexpr int batches = 8;
  double per_call = contender.time(1);
  if (per_call > too_long_to_need_warming) return per_call;

  std::vector<double> samples;
  const Clock::time_point start = Clock::now();
  do {
    const double calls = std::clamp(std::floor(turn_seconds / batches / per_call), 1.0, 1e6);
    per_call = samples.emplace_back(contender.time(static_cast<std::int64_t>(calls)) / calls);
  } while (seconds_since(start) < turn_seconds);
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

/// Contenders of which only the fastest counts.
class Team {
 public:
  struct Member {
    Contender contender;
    /// Its best turn: a busy machine only ever adds time.
    double seconds = std::numeric_limits<double>::infinity();
  };

  Team() = default;
  explicit Team(const std::vector<Contender>& contenders) { add(contenders); }

  void add(const std::vector<Contender>& contenders) {
    for (const Contender& contender : contenders) members_.push_back({contender});
  }

  /// Those far behind the fastest sit out the later rounds.
  void play_round(double turn_seconds) {
    constexpr double far_behind = 2.5;
    const double cutoff = far_behind * seconds();
    for (auto& [contender, best_turn] : members_) {
      if (best_turn > cutoff) continue;
      if (contender.set_running) contender.set_running(true);
      best_turn = std::min(best_turn, take_turn(contender, turn_seconds));
      if (contender.set_running) contender.set_running(false);
    }
  }

  double seconds() const {
    double best = std::numeric_limits<double>::infinity();
    for (const Member& member : members_) best = std::min(best, member.seconds);
    return best;
  }

  std::vector<Member> fastest_first() const {
    std::vector<Member> sorted = members_;
    std::ranges::sort(sorted, {}, &Member::seconds);
    return sorted;
  }

 private:
  std::vector<Member> members_;
};

void find_best_peer(const Team& peers, const std::vector<Tensor>& ours, Measurement& measurement) {
  for (const auto& [peer, seconds] : peers.fastest_first()) {
    const PeerTime time{peer.library, peer.configuration, seconds};
    const std::vector<Tensor> theirs = peer.results();
    // A peer that knows nothing of blocks may leave anything there.
    std::ranges::for_each(theirs, clear_tail);
    if (std::equal(theirs.begin(), theirs.end(), ours.begin(), agree)) {
      measurement.best_peer = time;
      return;
    }
    measurement.dissenters.push_back(time);
  }
}

}  // namespace

Measurement measure(const std::string& suite, const Problem& problem, std::span<const Peer> peers,
                    const Schedule& schedule) {
  const TarnRun run(problem.task);
  Team tarn({run.contender});
  Team floor(floor_contenders(run.reads, run.writes));
  Team baseline;
  if (problem.baseline) baseline.add({TarnRun(problem.baseline->task).contender});
  Team others;
  if (problem.has_peers) {
    for (const Peer& peer : peers) others.add(peer.prepare(run.workload));
  }

  for (int round = 0; round < schedule.rounds; ++round) {
    for (Team* team : {&floor, &tarn, &baseline, &others}) team->play_round(schedule.turn_seconds);
  }

  Measurement measurement{suite, problem, tarn.seconds(), floor.seconds()};
  for (const Tensor& read : run.reads) measurement.bytes += read.bytes();
  for (const TensorType& written : run.writes) measurement.bytes += written.bytes();
  if (problem.baseline) measurement.baseline = baseline.seconds();
  find_best_peer(others, run.contender.results(), measurement);
  return measurement;
}

}  // namespace tarn::bench
