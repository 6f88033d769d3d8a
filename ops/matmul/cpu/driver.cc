#include "ops/matmul/cpu/driver.h"

#include <memory>
#include <numeric>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/matmul/cpu/scratch.h"
#include "ops/matmul/cpu/sharing.h"
#include "ops/matmul/cpu/span.h"

namespace tarn::cpu {
namespace {

using matmul_plan::Offsets;
using matmul_plan::Plan;

/// Up to here, the time goes into reading `b`.
constexpr std::int64_t few_rows = 3;

/// In elements: a block of `a` stays in the L2 cache, and one of `b` in the L3 cache.
constexpr std::int64_t a_block_size = 48 << 10;
constexpr std::int64_t b_block_size = 768 << 10;

/// Enough to hide the reading of `b`.
constexpr std::int64_t fewest_block_rows = 48;

std::int64_t depth_block(std::int64_t depth) { return part_size(depth, 1024); }

/// How the microkernel gets `b`.
enum class Reading : std::uint8_t { prepacked, packing, in_place, transposed };

Reading choose_reading(const Plan& plan, const Microkernel& kernel) {
  const bool has_few_rows = plan.rows.size <= few_rows;
  if (has_few_rows && plan.depth.step.a == 1 && plan.depth.step.b == 1) return Reading::transposed;
  const bool has_whole_vectors = plan.columns.step.b == 1 && plan.columns.size % kernel.lanes == 0;
  const bool fits_l1 = plan.depth.size * plan.depth.step.b <= 4 << 10;
  return has_whole_vectors && (has_few_rows || fits_l1) ? Reading::in_place : Reading::packing;
}

class Driver {
 public:
  Driver(const Plan& plan, Request request, int threads, const ProductExtras& extras)
      : plan_(plan),
        extras_(extras),
        activation_(extras.activation),
        adds_(request == Request::add),
        terms_(plan.depth.size > 0 ? plan.terms.count() : 0),
        reading_(extras.is_packed ? Reading::prepacked : choose_reading(plan, kernel_)) {
    choose_parts(threads);
    choose_blocks();
    if (copies_a_) a_copy_ = scratch_.add({block_rows_, block_depth_ + kernel_.lanes});
    if (reading_ == Reading::packing) b_copy_ = scratch_.add({block_depth_, block_columns_});
  }

  std::string name() const {
    static constexpr const char* names[] = {"packed", "packing", "unpacked", "dot products"};
    return fmt::format("{}, {}", names[static_cast<int>(reading_)], target_name(kernel_.target));
  }
  std::size_t scratch_bytes() const { return scratch_.bytes() * threads_; }

  void run(const KernelCall& call) const {
    const std::int64_t parts = grid_.down * grid_.across;
    parallel_for(plan_.batches.count() * parts, threads_,
                 [&](std::int64_t begin, std::int64_t end, int worker) {
                   for (std::int64_t task = begin; task < end; ++task) {
                     run_task({call, call.scratch + worker * scratch_.bytes(),
                               plan_.batches.at(task / parts),
                               part_of(plan_.rows.size, grid_.down, task % parts / grid_.across),
                               part_of(plan_.columns.size, grid_.across, task % grid_.across,
                                       kernel_.panel_width)});
                   }
                 });
  }

 private:
  struct Task {
    const KernelCall& call;
    std::byte* scratch;
    Offsets start;
    Span rows;
    Span columns;
  };

  /// Some of the depth of one term.
  struct Step {
    Offsets at;
    Span depth;
    bool is_first;
    bool is_last;
  };

  /// Divides each result only as far as the threads need, into parts that read the least.
  void choose_parts(int available) {
    const std::int64_t batches = plan_.batches.count();
    const std::int64_t panels = ceil_div(plan_.columns.size, kernel_.panel_width);
    const auto work = static_cast<double>(batches * round_up(plan_.rows.size, kernel_.block_rows)) *
                      static_cast<double>(panels * kernel_.panel_width) *
                      static_cast<double>(plan_.depth.size * terms_ + 1);
    threads_ = threads_for_multiplications(work, available);
    const std::int64_t parts =
        batches >= 8L * threads_ ? 1 : threads_ / std::gcd(batches, threads_);
    grid_ = choose_grid(parts, {plan_.rows.size, 1}, {panels, kernel_.panel_width});
  }

  /// It decides the order of the sums, so it does not depend on the threads.
  std::int64_t choose_depth() const {
    const std::int64_t depth = plan_.depth.size;
    if (reading_ == Reading::transposed) return std::max<std::int64_t>(depth, 1);
    // If the time goes into reading `b` where it lies, that is quickest along a few whole rows.
    const bool streams_b = reading_ != Reading::prepacked && plan_.columns.step.b == 1;
    if (!streams_b || plan_.rows.size > fewest_block_rows) return depth_block(depth);
    return part_size(depth, reading_ == Reading::in_place && plan_.rows.size <= few_rows ? 12 : 64);
  }

  void choose_blocks() {
    block_depth_ = choose_depth();
    const std::int64_t rows = ceil_div(plan_.rows.size, grid_.down);
    const std::int64_t most_rows =
        std::clamp(a_block_size / block_depth_, fewest_block_rows, 2 * fewest_block_rows);
    block_rows_ = part_size(rows, most_rows, kernel_.block_rows);
    // What is packed for one block of rows alone should not leave the L2 cache.
    const bool is_used_once = reading_ == Reading::packing && rows <= block_rows_;
    const std::int64_t most_columns =
        std::clamp<std::int64_t>((is_used_once ? a_block_size : b_block_size) / block_depth_, 1,
                                 rows <= few_rows ? 8192 : 1024);
    block_columns_ = round_up(part_size(ceil_div(plan_.columns.size, grid_.across), most_columns),
                              kernel_.panel_width);
    // Rows that are far apart compete for the same few sets of the cache.
    const bool is_scattered = plan_.depth.step.a != 1 || plan_.rows.step.a % 2048 == 0;
    copies_a_ =
        is_scattered && plan_.rows.size > few_rows && block_columns_ > 2 * kernel_.panel_width;
  }

  void run_task(const Task& task) const {
    if (task.rows.size == 0) return;
    for_each_span(task.columns, block_columns_, [&](Span columns) {
      if (terms_ == 0) multiply(task, {task.start, {}, true, true}, columns);
      for (std::int64_t term = 0; term < terms_; ++term) {
        for_each_span({0, plan_.depth.size}, block_depth_, [&](Span depth) {
          multiply(task,
                   {plan_.terms.at(term, task.start), depth, term == 0 && depth.begin == 0,
                    term + 1 == terms_ && depth.end() == plan_.depth.size},
                   columns);
        });
      }
    });
  }

  LeftOperand left(const Task& task, const Step& step, Span rows) const {
    const std::int64_t row_step = plan_.rows.step.a, depth_step = plan_.depth.step.a;
    const float* const a = task.call.input<float>(plan_.a_input) + step.at.a +
                           rows.begin * row_step + step.depth.begin * depth_step;
    if (!copies_a_) return {a, row_step, depth_step};
    float* const copy = a_copy_.in(task.scratch);
    const std::int64_t copy_step = block_depth_ + kernel_.lanes;
    kernel_.copy({a, rows.size, step.depth.size, row_step, depth_step}, copy, copy_step);
    return {copy, copy_step};
  }

  RightOperand right(const Task& task, const Step& step, Span columns) const {
    const float* b = task.call.input<float>(plan_.b_input);
    const std::int64_t depth = step.depth.size;
    if (reading_ == Reading::prepacked) {
      b += kernel_.packed_size(step.depth.begin, plan_.columns.size) + columns.begin * depth;
      return kernel_.packed(b, depth);
    }
    const std::int64_t depth_step = plan_.depth.step.b, column_step = plan_.columns.step.b;
    b += step.at.b + step.depth.begin * depth_step + columns.begin * column_step;
    if (reading_ != Reading::packing) return {b, depth_step, kernel_.panel_width};
    kernel_.pack({b, depth, columns.size, depth_step, column_step}, b_copy_.in(task.scratch));
    return kernel_.packed(b_copy_.in(task.scratch), depth);
  }

  /// The residual comes with the first step, because `c` may be its memory.
  Epilogue epilogue(const Task& task, const Step& step) const {
    const std::int64_t row_step = plan_.columns.size;
    const float* const residual = step.is_first ? extras_.residual.of(task.call) : nullptr;
    const float* const start = residual != nullptr ? residual + step.at.c : nullptr;
    if (!step.is_last) return {nullptr, start, row_step};
    return activation_.epilogue(extras_.bias.of(task.call), start, row_step);
  }

  void multiply(const Task& task, const Step& step, Span columns) const {
    const RightOperand b = right(task, step, columns);
    const std::int64_t row_step = plan_.columns.size;
    for_each_span(task.rows, block_rows_, [&](Span rows) {
      float* const c =
          task.call.output<float>(0) + step.at.c + rows.begin * row_step + columns.begin;
      const Product product{.rows = rows.size,
                            .columns = columns.size,
                            .depth = step.depth.size,
                            .a = left(task, step, rows),
                            .b = b,
                            .c = {c, row_step},
                            .accumulates = adds_ || !step.is_first,
                            .epilogue = epilogue(task, step).from(rows.begin, columns.begin)};
      if (reading_ == Reading::transposed) {
        kernel_.multiply_transposed(product, plan_.columns.step.b);
      } else {
        kernel_.multiply(product);
      }
      if (step.is_last) activation_.apply_formula(c, rows.size, columns.size, row_step);
    });
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  ProductExtras extras_;
  ActivationKernel activation_;
  bool adds_;
  std::int64_t terms_;
  Reading reading_;
  int threads_ = 1;
  Grid grid_;
  std::int64_t block_rows_ = 1;
  std::int64_t block_columns_ = 1;
  std::int64_t block_depth_ = 1;
  bool copies_a_ = false;
  ScratchPlan scratch_;
  ScratchPart a_copy_;
  ScratchPart b_copy_;
};

}  // namespace

bool gains_from_packing(const Plan& plan) {
  return plan.rows.size * plan.batches.count() > few_rows && plan.columns.size > 1;
}

void pack_weights(const Microkernel& kernel, const StridedMatrix& b, float* to, int threads) {
  const std::int64_t width = kernel.panel_width;
  parallel_for(
      ceil_div(b.columns, width), threads_for(8 * b.rows * b.columns, threads),
      [&](std::int64_t begin, std::int64_t end, int) {
        const Span columns{begin * width, std::min(end * width, b.columns) - begin * width};
        for_each_span({0, b.rows}, depth_block(b.rows), [&](Span depth) {
          kernel.pack({b.data + depth.begin * b.row_step + columns.begin * b.column_step,
                       depth.size, columns.size, b.row_step, b.column_step},
                      to + kernel.packed_size(depth.begin, b.columns) + columns.begin * depth.size);
        });
      });
}

Kernel prepare_product(const Plan& plan, Request request, int threads,
                       const ProductExtras& extras) {
  // One column would fill one lane, and as a row it has the same memory.
  const bool turns = plan.columns.size == 1 && !extras.bias && !extras.is_packed;
  const auto driver =
      std::make_shared<const Driver>(turns ? plan.transposed() : plan, request, threads, extras);
  return {.run = [driver](const KernelCall& call) { driver->run(call); },
          .name = driver->name(),
          .scratch_bytes = driver->scratch_bytes()};
}

}  // namespace tarn::cpu
