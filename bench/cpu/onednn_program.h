#pragma once

// What the benchmark's uses of oneDNN share.

#include <dnnl.hpp>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "bench/cpu/contender.h"
#include "bench/cpu/data.h"

static_assert(DNNL_VERSION_MAJOR >= 3 && DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP,
              "The benchmark needs the OpenMP build of oneDNN 3");

namespace tarn::bench::onednn {

using dnnl::algorithm;
using dnnl::memory;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;

inline constexpr bool allow_empty = true;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline memory::dims dims_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

inline memory::data_type type_of(DType dtype) {
  using enum memory::data_type;
  static const std::map<DType, memory::data_type> types{{DType::float32, f32},
                                                        {DType::float16, f16},
                                                        {DType::bfloat16, bf16},
                                                        {DType::int8, s8},
                                                        {DType::uint8, u8}};
  return types.at(dtype);
}

inline memory wrap(const memory::desc& description, const Tensor& tensor) {
  return {description, engine(), tensor.raw_data()};
}

/// A primitive with its arguments.
struct Step {
  dnnl::primitive primitive;
  Arguments arguments;
};

/// The steps of one call, and the memory that they use.
class Program {
 public:
  /// On huge pages, as Tarn's tensors are.
  memory allocate(const memory::desc& description) {
    const auto bytes = static_cast<std::int64_t>(description.get_size());
    return wrap(description, held_.emplace_back(poisoned_tensor({{bytes}, DType::uint8})));
  }

  void add(const dnnl::primitive_desc_base& description, const Arguments& arguments) {
    steps_.push_back({dnnl::primitive(description.get()), arguments});
    name_ += (name_.empty() ? "" : " + ") + std::string(description.impl_info_str());
  }

  /// Adds a step that reads `source` as `source_id` and writes `target` as `target_id`. Reorders
  /// come around it if it wants them in another layout.
  void add_with_reorders(const dnnl::primitive_desc_base& description, Arguments arguments,
                         int source_id, const memory& source, int target_id, const memory& target) {
    const auto in_wanted_layout = [&](int id, const memory& given) {
      const memory::desc wanted = description.query_md(dnnl::query::exec_arg_md, id);
      return arguments[id] = wanted == given.get_desc() ? given : allocate(wanted);
    };
    reorder(source, in_wanted_layout(source_id, source));
    const memory written = in_wanted_layout(target_id, target);
    add(description, arguments);
    reorder(written, target);
  }

  void run() const {
    for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
  }

  /// Runs the steps so far now, and leaves them out of later calls.
  void run_as_preparation() {
    run();
    steps_.clear();
    name_.clear();
  }

  Contender contender(const Tensor& result) const {
    return {"oneDNN", name_, timed([*this] { run(); }), [result] { return std::vector{result}; }};
  }

 private:
  void reorder(const memory& from, const memory& to) {
    if (from == to) return;
    add(dnnl::reorder::primitive_desc(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  dnnl::stream stream_{engine()};
  std::vector<Step> steps_;
  std::vector<Tensor> held_;
  std::string name_;
};

std::vector<Contender> prepare(const Workload& workload, const Pooling& pooling);

}  // namespace tarn::bench::onednn
