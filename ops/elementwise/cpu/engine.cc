// Runs a plan on the CPU, tile by tile, in one of two ways.

#include "ops/elementwise/cpu/engine.h"

#include <cstring>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/elementwise/cpu/staging.h"
#include "ops/elementwise/cpu/tile_rows.h"

namespace tarn::elementwise::cpu {
namespace {

struct Pointers {
  PerOperand<const void*> inputs;
  std::byte* output;
};

/// The microkernel reads and writes the tensors themselves.
class InRows {
 public:
  static constexpr const char* name = "rows ";

  /// Long rows fill the vectors, and a few short ones take less time than staging them would.
  static bool suits(const Plan& plan) {
    if (!plan.is_all(plan.compute) || plan.accumulates) return false;
    const std::int64_t columns = plan.axes[0].size;
    const std::int64_t rows = plan.axes[1].size * plan.axes[2].size;
    return (columns > 2 * vector_rows().lanes && columns * rows >= 256) ||
           (plan.rank <= 3 && rows <= 128);
  }

  explicit InRows(const Plan& plan)
      : tiling(plan, 4096, 2), kernel_(row_kernel(plan.formula.function, plan.compute)) {}

  void run(const Plan& plan, const Pointers& pointers, std::int64_t begin, std::int64_t end) const {
    const auto bytes = static_cast<std::int64_t>(size_of(plan.compute));
    for (Tile tile(plan, tiling, begin); begin < end; ++begin, tile.next()) {
      Rows work = rows_of(plan, tiling, tile);
      work.coefficients = plan.formula.coefficients;
      for (int k = 0; k < plan.operand_count; ++k) {
        const auto* const start = static_cast<const std::byte*>(pointers.inputs[k]);
        work.inputs[k] = row_input(plan, tiling, k, start + tile.offset(k) * bytes);
      }
      work.output = pointers.output + tile.start() * bytes;
      kernel_(work);
    }
  }

  Tiling tiling;

 private:
  RowKernel kernel_;
};

/// Each tile is one flat row, however many axes it covers. Operands are converted and spread out
/// to match it.
class Staged {
 public:
  static constexpr const char* name = "staged ";

  explicit Staged(const Plan& plan)
      : tiling(plan, staged_elements * (plan.is_all(DType::float32) ? 2 : 1)), drain_(plan) {
    // Finding the distinct vectors pays only over many tiles of several axes.
    if (plan.compute == DType::float32 && tiling.axis > 0 && tiling.count >= 4) {
      kernel_ = vector_rows().indexed_kernel(plan.formula.function);
    }
    const bool indexed = kernel_ != nullptr;
    if (!indexed) kernel_ = row_kernel(plan.formula.function, plan.compute);
    feeds_.reserve(max_operands);
    for (int k = 0; k < plan.operand_count; ++k) feeds_.emplace_back(plan, tiling, k, indexed);
  }

  void run(const Plan& plan, const Pointers& pointers, std::int64_t begin, std::int64_t end) const {
    const auto bytes = static_cast<std::int64_t>(size_of(plan.output));
    PerOperand<Feed::Cache> caches;
    TileBuffer results;
    Rows work{.coefficients = plan.formula.coefficients};
    for (Tile tile(plan, tiling, begin); begin < end; ++begin, tile.next()) {
      for (std::size_t k = 0; k < feeds_.size(); ++k) {
        work.inputs[k] = feeds_[k].row(pointers.inputs[k], tile, caches[k]);
      }
      std::byte* const output = pointers.output + tile.start() * bytes;
      work.output = drain_.is_direct() ? output : results.bytes;
      work.columns = tile.size();
      kernel_(work);
      if (!drain_.is_direct()) drain_.write(results, output, tile.size());
    }
  }

  Tiling tiling;

 private:
  RowKernel kernel_ = nullptr;
  std::vector<Feed> feeds_;
  Drain drain_;
};

void clear(const Tail& tail, std::byte* tensor, int threads) {
  const std::int64_t rows = tail.rows - tail.first_row;
  parallel_for(tail.groups, threads, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t group = begin; group < end; ++group) {
      std::byte* const first = tensor + (group * tail.rows + tail.first_row) * tail.columns;
      for (std::int64_t row = 0; row < rows; ++row) {
        std::memset(first + row * tail.columns + tail.first_column, 0,
                    static_cast<std::size_t>(tail.columns - tail.first_column));
      }
    }
  });
}

/// Whether one core goes through what its own cache holds sooner than it wakes another.
bool is_light(const Plan& plan) {
  const auto is = [&](auto... ops) { return ((plan.formula.function == Function(ops)) || ...); };
  return plan.is_all(DType::float32) && InRows::suits(plan) &&
         is(BinaryOp::add, BinaryOp::sub, BinaryOp::mul, UnaryOp::identity, UnaryOp::neg,
            UnaryOp::relu, BackwardOp::relu);
}

template <class Method>
Kernel make_kernel(const Plan& plan, int threads) {
  auto run = [plan, threads, method = Method(plan)](const KernelCall& call) {
    Pointers pointers{{}, call.output<std::byte>(0)};
    for (int k = 0; k < plan.operand_count; ++k) {
      pointers.inputs[k] = call.inputs[k] != nullptr ? call.inputs[k] : &plan.constant;
    }
    parallel_for(method.tiling.count, threads, [&](std::int64_t begin, std::int64_t end, int) {
      method.run(plan, pointers, begin, end);
    });
    for (const Tail& tail : plan.tails) clear(tail, pointers.output, threads);
  };
  return {.run = std::move(run), .name = Method::name + target_name(vector_rows().target)};
}

}  // namespace

Kernel prepare(const Plan& plan, int threads) {
  // An operand that repeats still costs its loads.
  const std::int64_t bytes_per_element = (plan.operand_count + 1) * std::int64_t{sizeof(float)};
  const std::int64_t bytes = min_of(plan.size, std::int64_t{1} << 32) * bytes_per_element;
  threads = threads_for(is_light(plan) ? bytes / 2 : bytes, threads);
  return InRows::suits(plan) ? make_kernel<InRows>(plan, threads)
                             : make_kernel<Staged>(plan, threads);
}

}  // namespace tarn::elementwise::cpu
