#include "ops/add_request.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "ops/steps.h"
#include "tarn/core/backend.h"

namespace tarn {

PrepareFunction adding_through_scratch(PrepareFunction prepare_write) {
  return [prepare_write = std::move(prepare_write)](const KernelSpec& spec) {
    if (spec.requests[0] != Request::add) return prepare_write(spec);
    static constexpr std::array write_request{Request::write};
    KernelSpec write_spec = spec;
    write_spec.requests = write_request;
    Kernel kernel = prepare_write(write_spec);
    const TensorType flat{{spec.outputs[0].size()}, spec.outputs[0].dtype};
    const Kernel sum = prepare_step("Add", {}, std::array{flat, flat}, Request::write, spec);
    const std::size_t term_bytes = round_up(spec.outputs[0].bytes(), Backend::alignment);

    kernel.scratch_bytes = term_bytes + std::max(kernel.scratch_bytes, sum.scratch_bytes);
    kernel.run = [write = std::move(kernel.run), add = sum.run,
                  term_bytes](const KernelCall& call) {
      const std::array<void*, 1> term{call.scratch};
      KernelCall step = call;
      step.scratch += term_bytes;
      step.outputs = term;
      write(step);

      const std::array<const void*, 2> operands{call.outputs[0], term[0]};
      step.inputs = operands;
      step.outputs = call.outputs;
      add(step);
    };
    return kernel;
  };
}

}  // namespace tarn
