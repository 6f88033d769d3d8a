#include "ops/resize/cpu/pass.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/memory_check.h"

namespace tarn::resizing::cpu {
namespace {

/// Packs the taps of neighbouring cells into terms. Each lane gets its own taps in their order, so
/// the sums are those of `blend_rows`.
class TermWriter {
 public:
  TermWriter(Pass& pass, std::int64_t lanes) : pass_(pass), taps_(pass.taps), lanes_(lanes) {}

  void write(const Plan& plan) {
    require_memory(expected_bytes(), "the table of a resized axis");
    for (std::int64_t first = 0; first < taps_.outputs(); first += lanes_) {
      waiting_.clear();
      for (std::int64_t cell = first; cell < first + lanes_; ++cell) {
        waiting_.push_back(cell < taps_.outputs() ? Range{taps_.begin(cell), taps_.end(cell)}
                                                  : Range{});
      }
      for (std::int32_t window = next_window(); window != none; window = next_window()) {
        add_term(window);
      }
      pass_.first_terms.push_back(static_cast<std::int32_t>(pass_.windows.size()));
    }
    pass_.weights = weights_for(plan, weights_);
    const Dims shape{std::ssize(picks_)};
    pass_.picks =
        plan.compute() == DType::float32
            ? Tensor::from(shape, picks_)
            : Tensor::from(shape, std::vector<std::int64_t>(picks_.begin(), picks_.end()));
  }

 private:
  struct Range {
    std::size_t next = 0;
    std::size_t end = 0;
  };
  static constexpr std::int32_t none = std::numeric_limits<std::int32_t>::max();

  /// The further apart the sources of neighbouring cells lie, the fewer lanes a term uses.
  double expected_bytes() const {
    constexpr double bytes_for_each_lane = 32;
    const std::int64_t lanes_for_each_tap =
        std::min(ceil_div(taps_.inputs, taps_.outputs()), lanes_);
    return static_cast<double>(std::ssize(taps_.sources) * lanes_for_each_tap) *
           bytes_for_each_lane;
  }

  std::int32_t source_of(const Range& lane) const {
    return lane.next < lane.end ? taps_.sources[lane.next] : none;
  }

  std::int32_t next_window() const {
    std::int32_t window = none;
    for (const Range& lane : waiting_) window = std::min(window, source_of(lane));
    return window;
  }

  void add_term(std::int32_t window) {
    pass_.windows.push_back(window);
    for (Range& lane : waiting_) {
      const std::int32_t pick = source_of(lane) - window;
      picks_.push_back(pick < lanes_ ? pick : 0);
      weights_.push_back(pick < lanes_ ? taps_.weights[lane.next++] : 0);
    }
  }

  Pass& pass_;
  const Taps& taps_;
  std::int64_t lanes_;
  /// The taps that each lane has yet to get.
  std::vector<Range> waiting_;
  std::vector<std::int32_t> picks_;
  std::vector<double> weights_;
};

}  // namespace

Pass::Pass(const Plan& plan, const Taps& axis, std::int64_t row, const Microkernels& kernels,
           bool may_shuffle)
    : shuffles(may_shuffle && row < kernels.lanes),
      taps(shuffles && row > 1 ? joined(axis, identity_taps(row)) : axis),
      inner(shuffles ? 1 : row),
      run(shuffles ? kernels.blend_lanes : kernels.blend_rows) {
  if (shuffles) {
    TermWriter(*this, kernels.lanes).write(plan);
  } else {
    weights = weights_for(plan, taps.weights);
  }
  taps.weights = std::vector<double>();
}

std::size_t Pass::held_bytes() const {
  return weights.bytes() * (shuffles ? 2 : 1) +
         sizeof(std::int32_t) * (taps.starts.size() + taps.sources.size() + windows.size());
}

}  // namespace tarn::resizing::cpu
