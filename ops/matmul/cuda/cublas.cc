// FCompute<Gpu> of MatMul and its backward operators.

#include <cublas_v2.h>

#include <algorithm>

#include "core/fail.h"
#include "ops/cuda/families.h"
#include "ops/cuda/libraries.h"
#include "ops/matmul/plan.h"
#include "ops/steps.h"
#include "tarn/ops/unary.h"

namespace tarn::gpu {
namespace {

using matmul_plan::Loop;
using matmul_plan::Offsets;
using matmul_plan::Pass;
using matmul_plan::Plan;

/// Without a workspace from the caller, cuBLAS shares its own among streams, or allocates.
constexpr std::size_t workspace_bytes = std::size_t{4} << 20;

void check_cublas(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cannot {}: {}", action, cublasGetStatusString(status));
}

cublasHandle_t create_handle() {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "start cuBLAS");
  // The default mode, which has no TF32, but with all partial sums of halves kept in float32.
  check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "set cuBLAS's precision");
  return handle;
}

cudaDataType_t cuda_type(DType dtype) {
  switch (dtype) {
    case DType::float64: return CUDA_R_64F;
    case DType::float16: return CUDA_R_16F;
    case DType::bfloat16: return CUDA_R_16BF;
    default: return CUDA_R_32F;
  }
}

cublasComputeType_t precision_of(DType dtype, bool allow_tf32) {
  if (dtype == DType::float64) return CUBLAS_COMPUTE_64F;
  return dtype == DType::float32 && allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// cuBLAS is column-major, so it gets the transposes, and computes c' = b' * a'.
struct Transposed {
  Transposed(std::int64_t rows, std::int64_t row_step, std::int64_t columns,
             std::int64_t column_step)
      : operation(column_step == 1 ? CUBLAS_OP_N : CUBLAS_OP_T),
        leading(column_step == 1 ? std::max(row_step, columns) : std::max(column_step, rows)) {}

  cublasOperation_t operation;
  std::int64_t leading;
};

/// One call of cuBLAS for each term and each step of all batch loops but the longest.
class Products {
 public:
  Products(Plan plan, const KernelSpec& spec, DType result_dtype, bool add)
      : plan_(std::move(plan)),
        device_(spec.device),
        precision_(precision_of(plan_.dtype, spec.allow_tf32)),
        result_dtype_(result_dtype),
        add_(add) {
    std::vector<Loop>& loops = plan_.batches.loops;
    if (const auto longest = std::ranges::max_element(loops, {}, &Loop::size);
        longest != loops.end()) {
      batch_ = *longest;
      loops.erase(longest);
    }
    handle_of_this_thread(device_, create_handle);
  }

  void run(const KernelCall& call, void* result, std::byte* workspace) const {
    const cublasHandle_t handle = handle_of_this_thread(device_, create_handle);
    // In this order, because setting the stream resets the workspace.
    check_cublas(cublasSetStream(handle, static_cast<cudaStream_t>(call.stream)),
                 "set cuBLAS's stream");
    check_cublas(cublasSetWorkspace(handle, workspace, workspace_bytes), "set cuBLAS's workspace");
    const auto width = static_cast<std::int64_t>(size_of(plan_.dtype));
    const auto result_width = static_cast<std::int64_t>(size_of(result_dtype_));
    for (std::int64_t batch = 0; batch < plan_.batches.count(); ++batch) {
      for (std::int64_t term = 0; term < plan_.terms.count(); ++term) {
        const Offsets at = plan_.terms.at(term, plan_.batches.at(batch));
        multiply(handle, call.input<std::byte>(plan_.a_input) + at.a * width,
                 call.input<std::byte>(plan_.b_input) + at.b * width,
                 static_cast<std::byte*>(result) + at.c * result_width, add_ || term > 0);
      }
    }
  }

 private:
  void multiply(cublasHandle_t handle, const void* a, const void* b, void* c, bool add) const {
    const Loop& rows = plan_.rows;
    const Loop& columns = plan_.columns;
    const Loop& depth = plan_.depth;
    const Transposed a_form(rows.size, rows.step.a, depth.size, depth.step.a);
    const Transposed b_form(depth.size, depth.step.b, columns.size, columns.step.b);
    const cudaDataType_t type = cuda_type(plan_.dtype);
    check_cublas(cublasGemmStridedBatchedEx_64(
                     handle, b_form.operation, a_form.operation, columns.size, rows.size,
                     depth.size, scale_factor(plan_.dtype, true),  //
                     b, type, b_form.leading, batch_.step.b,       //
                     a, type, a_form.leading, batch_.step.a,       //
                     scale_factor(plan_.dtype, add), c, cuda_type(result_dtype_), columns.size,
                     batch_.step.c, batch_.size, precision_, CUBLAS_GEMM_DEFAULT),
                 "multiply matrices");
  }

  Plan plan_;
  Loop batch_;
  Device device_;
  cublasComputeType_t precision_;
  DType result_dtype_;
  bool add_;
};

/// Sums several terms of halves in float32, so that the result is rounded once.
Kernel prepare_wide_sum(const Plan& plan, const KernelSpec& spec) {
  const TensorType sums{spec.outputs[0].shape, DType::float32};
  const Kernel cast =
      prepare_step("Cast", CastOptions{plan.dtype}, {&sums, 1}, spec.requests[0], spec);
  const Products products(plan, spec, sums.dtype, /*add=*/false);
  const std::size_t sums_offset =
      round_up(std::max(workspace_bytes, cast.scratch_bytes), library_alignment);
  const auto run = [=](const KernelCall& call) {
    std::byte* const scratch = align_for_library(call.scratch);
    products.run(call, scratch + sums_offset, scratch);
    const void* const cast_inputs[] = {scratch + sums_offset};
    cast.run({cast_inputs, call.outputs, scratch, call.stream});
  };
  return {.run = run,
          .name = "cuBLAS, float32 sums",
          .scratch_bytes = library_alignment + sums_offset + sums.bytes()};
}

Kernel prepare(Pass pass, const KernelSpec& spec) {
  const Plan plan = make_plan(pass, spec.options<MatMulOptions>(), spec.inputs);
  if (plan.depth.size == 0 || plan.terms.count() == 0) return prepare_empty_sums(spec);
  if (plan.terms.count() > 1 && is_half(plan.dtype)) return prepare_wide_sum(plan, spec);
  const Products products(plan, spec, plan.dtype, spec.requests[0] == Request::add);
  const auto run = [products](const KernelCall& call) {
    products.run(call, call.outputs[0], align_for_library(call.scratch));
  };
  return {.run = run, .name = "cuBLAS", .scratch_bytes = library_alignment + workspace_bytes};
}

}  // namespace

void register_matmul(Registry& registry) {
  const auto add = [&](const char* op, Pass pass) {
    registry.at(op).set<FCompute<Gpu>>([=](const KernelSpec& spec) { return prepare(pass, spec); });
  };
  add("MatMul", Pass::forward);
  add("MatMulBackwardLeft", Pass::left_gradient);
  add("MatMulBackwardRight", Pass::right_gradient);
}

}  // namespace tarn::gpu
