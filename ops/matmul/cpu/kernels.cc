#include "ops/matmul/cpu/kernels.h"

#include "ops/matmul/cpu/driver.h"
#include "ops/matmul/cpu/tiling.h"
#include "ops/matmul/cpu/widening.h"

namespace tarn::cpu {
namespace {

using matmul_plan::Offsets;
using matmul_plan::Pass;
using matmul_plan::Plan;

Kernel prepare_float64(const Plan& plan, const KernelSpec& spec) {
  const std::int64_t terms = plan.depth.size > 0 ? plan.terms.count() : 0;
  const Tiling tiling(
      {plan.batches.count(), plan.rows.size, plan.columns.size, plan.depth.size, terms});
  const auto compute = [plan, tiling, terms, request = spec.requests[0]](
                           const KernelCall& call, std::int64_t task, Tile& tile, double*) {
    const auto [batch, rows, columns] = tiling[task];
    const Offsets start = plan.batches.at(batch);
    tile.clear(rows.size, columns.size);
    for (std::int64_t term = 0; term < terms; ++term) {
      const Offsets at = plan.terms.at(term, start);
      const Matrix<const double> a{call.input<double>(plan.a_input) + at.a, plan.rows.size,
                                   plan.depth.size, plan.rows.step.a, plan.depth.step.a};
      const Matrix<const double> b{call.input<double>(plan.b_input) + at.b, plan.depth.size,
                                   plan.columns.size, plan.depth.step.b, plan.columns.step.b};
      tile.add_product(a.row_block(rows), b.column_block(columns));
    }
    const Matrix<double> c{call.output<double>(0) + start.c, plan.rows.size, plan.columns.size};
    tile.store(c.block(rows, columns), request);
  };
  return tiled_kernel({"tiles", tiling, spec.threads}, compute);
}

}  // namespace

Kernel prepare_matmul(Pass pass, const KernelSpec& spec) {
  const Plan plan = make_plan(pass, spec.options<MatMulOptions>(), spec.inputs);
  if (plan.dtype == DType::float64) return prepare_float64(plan, spec);
  const auto prepare = [&](const KernelSpec& wide) {
    return prepare_product(plan, wide.requests[0], wide.threads);
  };
  const int unread = pass == Pass::forward ? -1 : pass == Pass::left_gradient ? 1 : 2;
  return prepare_widened(spec, prepare, unread);
}

}  // namespace tarn::cpu
