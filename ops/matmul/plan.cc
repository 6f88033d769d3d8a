#include "ops/matmul/plan.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/fail.h"

namespace tarn::matmul_plan {
namespace {

/// The axis that is `place` before the last, or 1 if there is none.
Dim from_end(const Shape& shape, int place) {
  return place < shape.rank() ? shape[shape.rank() - 1 - place] : Dim(1);
}

/// The operand as it is multiplied.
Shape seen(Shape shape, bool is_transposed) {
  const int rank = shape.rank();
  if (is_transposed && rank > 1) std::swap(shape[rank - 1], shape[rank - 2]);
  return shape;
}

bool differ(const Dim& a, const Dim& b) { return a.is_known() && b.is_known() && a != b; }

Dim broadcast(const Shape& left, const Shape& right, int place) {
  const Dim a = from_end(left, place);
  const Dim b = from_end(right, place);
  if (a == b || b.size() == 1) return a;
  if (a.size() == 1) return b;
  if (differ(a, b)) fail("the batch axes of {} and {} do not broadcast", left, right);
  return a.is_known() ? a : b.is_known() ? b : Dim();
}

/// The loops of the forward pass, in which `a`, `b` and `c` are left, right and the product.
struct ForwardLoops {
  ForwardLoops(const MatMulOptions& options, const Shape& stored_left, const Shape& stored_right) {
    const Shape left = seen(stored_left, options.transpose_a);
    const Shape right = seen(stored_right, options.transpose_b);
    const std::int64_t m = from_end(left, 1).size();
    const std::int64_t k = from_end(left, 0).size();
    const std::int64_t n = right.rank() == 1 ? 1 : from_end(right, 0).size();
    rows = {m, {k, 0, n}};
    columns = {n, {0, 1, 1}};
    depth = {k, {1, n, 0}};
    if (options.transpose_a) std::tie(rows.step.a, depth.step.a) = std::pair(1, m);
    if (options.transpose_b) std::tie(depth.step.b, columns.step.b) = std::pair(1, k);
    Offsets spanned{m * k, k * n, m * n};
    for (int place = 2; place < std::max(left.rank(), right.rank()); ++place) {
      const std::int64_t a = from_end(left, place).size();
      const std::int64_t b = from_end(right, place).size();
      const std::int64_t c = a == 1 ? b : a;
      if (c != 1)
        batches.push_back({c, {a == c ? spanned.a : 0, b == c ? spanned.b : 0, spanned.c}});
      spanned = {spanned.a * a, spanned.b * b, spanned.c * c};
    }
  }

  Loop rows;
  Loop columns;
  Loop depth;
  std::vector<Loop> batches;
};

/// A loop of the forward pass, with its steps under the names that they have in `pass`.
Loop in_pass(Pass pass, const Loop& loop) {
  const auto [left, right, product] = loop.step;
  if (pass == Pass::left_gradient) return {loop.size, {product, right, left}};
  if (pass == Pass::right_gradient) return {loop.size, {left, product, right}};
  return loop;
}

/// Makes `inner` cover `outer` too, if that only continues it.
bool absorb(Loop& inner, const Loop& outer) {
  const bool continues = outer.step.a == inner.step.a * inner.size &&
                         outer.step.b == inner.step.b * inner.size &&
                         outer.step.c == inner.step.c * inner.size;
  if (continues) inner.size *= outer.size;
  return continues;
}

/// Prefers one large product to many small ones.
void add_outer_loop(Plan& plan, const Loop& loop) {
  const bool is_summed = loop.step.c == 0;
  if (absorb(is_summed ? plan.depth : plan.rows, loop)) return;
  std::vector<Loop>& loops = (is_summed ? plan.terms : plan.batches).loops;
  if (loops.empty() || !absorb(loops.back(), loop)) loops.push_back(loop);
}

}  // namespace

std::int64_t LoopNest::count() const {
  std::int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.size;
  return count;
}

Offsets LoopNest::at(std::int64_t index, Offsets start) const {
  for (const auto& [size, step] : loops) {
    const std::int64_t steps = index % size;
    start = {start.a + steps * step.a, start.b + steps * step.b, start.c + steps * step.c};
    index /= size;
  }
  return start;
}

Plan Plan::transposed() const {
  Plan turned{dtype, b_input, a_input, columns, rows, depth, batches, terms};
  const auto turn = [](Loop& loop) { std::swap(loop.step.a, loop.step.b); };
  for (Loop* const loop : {&turned.rows, &turned.columns, &turned.depth}) turn(*loop);
  std::ranges::for_each(turned.batches.loops, turn);
  std::ranges::for_each(turned.terms.loops, turn);
  return turned;
}

Shape output_shape(const MatMulOptions& options, const Shape& stored_left,
                   const Shape& stored_right) {
  const Shape left = seen(stored_left, options.transpose_a);
  const Shape right = seen(stored_right, options.transpose_b);
  if (!left.has_rank() || !right.has_rank()) return Shape::of_unknown_rank();
  if (left.rank() == 0 || right.rank() == 0) {
    fail("needs vectors or matrices, but got {} and {}", left, right);
  }
  const Dim right_rows = from_end(right, right.rank() == 1 ? 0 : 1);
  if (differ(from_end(left, 0), right_rows)) {
    fail("cannot multiply {} by {}: {} columns meet {} rows", left, right, from_end(left, 0),
         right_rows);
  }
  std::vector<Dim> dims;
  for (int place = std::max(left.rank(), right.rank()) - 1; place >= 2; --place) {
    dims.push_back(broadcast(left, right, place));
  }
  if (left.rank() > 1) dims.push_back(from_end(left, 1));
  if (right.rank() > 1) dims.push_back(from_end(right, 0));
  return Shape(std::move(dims));
}

Plan make_plan(Pass pass, const MatMulOptions& options, std::span<const TensorType> inputs) {
  const auto operands = inputs.last(2);
  const ForwardLoops forward(options, operands[0].shape, operands[1].shape);
  const Loop m = in_pass(pass, forward.rows);
  const Loop n = in_pass(pass, forward.columns);
  const Loop k = in_pass(pass, forward.depth);
  const DType dtype = inputs[0].dtype;
  Plan plan = pass == Pass::forward         ? Plan{dtype, 0, 1, m, n, k}   // left * right
              : pass == Pass::left_gradient ? Plan{dtype, 0, 2, m, k, n}   // dy * right'
                                            : Plan{dtype, 1, 0, k, n, m};  // left' * dy
  // The gradient of a transposed operand lies transposed too.
  const bool turns = plan.columns.step.c != 1;
  if (turns) plan = plan.transposed();
  for (const Loop& batch : forward.batches) {
    Loop loop = in_pass(pass, batch);
    if (turns) std::swap(loop.step.a, loop.step.b);
    add_outer_loop(plan, loop);
  }
  return plan;
}

}  // namespace tarn::matmul_plan
