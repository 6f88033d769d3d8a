// Softmax on the reduce engine: logsumexp's two sweeps over a task, and a third that writes.

#include <algorithm>
#include <memory>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "ops/reduce/cpu/sweeper.h"
#include "ops/softmax/plan.h"

namespace tarn::softmaxes::cpu {
namespace {

using namespace reduce;
using namespace reduce::cpu;
using elementwise::UnaryOp;
using elementwise::cpu::row_kernel;

class Engine {
 public:
  Engine(const softmaxes::Plan& plan, int threads)
      : pass_(plan_middle_axis(Reduction::logsumexp, plan.outer, plan.count, plan.inner, plan.dtype,
                               plan.request),
              /*may_split=*/false),
        threads_(pass_.units() == 1 ? 1 : threads_for(exp_cost * pass_.bytes(), threads)),
        takes_logarithms_(plan.form == Form::logarithms),
        subtract_(row_kernel(BinaryOp::sub, pass_.plan.accumulator)),
        multiply_(row_kernel(BinaryOp::mul, pass_.plan.accumulator)),
        invert_(row_kernel(UnaryOp::reciprocal, pass_.plan.accumulator)),
        logarithm_(row_kernel(UnaryOp::log, pass_.plan.accumulator)) {
    const std::int64_t task_bytes =
        pass_.tiling.rows.size * pass_.tiling.width() * pass_.element_bytes;
    worker_bytes_ = pass_.worker_bytes + round_up(task_bytes, slack_bytes) + slack_bytes;
  }

  std::size_t scratch_bytes() const { return static_cast<std::size_t>(threads_ * worker_bytes_); }

  void run(const KernelCall& call) const {
    parallel_for(pass_.units(), threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      std::byte* const memory = call.scratch + thread * worker_bytes_;
      Source source(pass_, call.inputs, memory);
      for (std::int64_t index = begin; index < end; ++index) {
        const Unit unit(pass_, index);
        std::byte* const kept = memory + pass_.worker_bytes;
        normalise(source, unit, kept);
        write(source, unit, kept, call.output<std::byte>(0));
      }
    });
  }

 private:
  /// An element takes about as long as copying this many would.
  static constexpr int exp_cost = 4;

  /// Calls `visit` with each piece of a unit, and with where that is among the unit's elements.
  template <class Visit>
  void for_each_piece(const Unit& unit, std::byte* elements, const Visit& visit) const {
    const Tiling& tiling = pass_.tiling;
    Piece piece{unit.offsets};
    for (std::int64_t row = 0; row < tiling.rows.size; row += pass_.piece_rows) {
      piece.offsets[big] = unit.offsets[big] + row * tiling.rows.strides[big];
      piece.extent = std::min(pass_.piece_rows, tiling.rows.size - row) * unit.groups;
      visit(piece, elements);
      elements += piece.extent * tiling.group_size * pass_.element_bytes;
    }
  }

  /// Leaves `exp(x - max)` in `kept` and the reciprocals of its sums as the references, or else
  /// `x - max` and the logarithms of those sums.
  void normalise(Source& source, const Unit& unit, std::byte* kept) const {
    Sweeper(pass_, source, unit, {pass_.first_fold}).run(source.new_references());
    const Sweep summing{.first_fold = pass_.add,
                        .step = Sweep::Step::shifted_exp,
                        .kept = takes_logarithms_ ? nullptr : kept};
    const void* const totals = Sweeper(pass_, source, unit, summing).run(source.buffer(finished));
    if (takes_logarithms_) {
      for_each_piece(unit, kept, [&](const Piece& piece, void* to) {
        subtract_({.inputs = {{{source.elements(piece, to)}, {source.references(piece)}}},
                   .output = to,
                   .columns = source.size_of(piece)});
      });
    }
    (takes_logarithms_ ? logarithm_ : invert_)(
        {.inputs = {{{totals}}}, .output = source.new_references(), .columns = unit.results});
  }

  void write(Source& source, const Unit& unit, std::byte* kept, std::byte* output) const {
    for_each_piece(unit, kept, [&](const Piece& piece, const void* from) {
      void* const to = output + piece.offsets[big] * pass_.result_bytes;
      void* const values = pass_.stores_as_is() ? to : source.buffer(finished);
      const std::int64_t size = source.size_of(piece);
      (takes_logarithms_ ? subtract_ : multiply_)(
          {.inputs = {{{from}, {source.references(piece)}}}, .output = values, .columns = size});
      if (values != to) pass_.store(values, to, size, source.buffer(spare));
    });
  }

  Pass pass_;
  int threads_;
  std::int64_t worker_bytes_ = 0;
  bool takes_logarithms_;
  elementwise::cpu::RowKernel subtract_;
  elementwise::cpu::RowKernel multiply_;
  elementwise::cpu::RowKernel invert_;
  elementwise::cpu::RowKernel logarithm_;
};

}  // namespace

Kernel prepare(const softmaxes::Plan& plan, int threads) {
  const auto engine = std::make_shared<const Engine>(plan, threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "softmax " + lanes_name(),
          .scratch_bytes = engine->scratch_bytes()};
}

}  // namespace tarn::softmaxes::cpu
