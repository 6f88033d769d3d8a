// oneDNN's matrix product. The second matrix is an input, or else weights that lie beside the
// model, which it may pack beforehand.

#include <dnnl.hpp>

#include "bench/networks/side.h"

namespace tarn::bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

memory::desc describe(const Tensor& matrix, Tag tag = Tag::ab) {
  return {{matrix.shape()[0], matrix.shape()[1]}, memory::data_type::f32, tag};
}

Loaded load(const Job& job) {
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  const dnnl::stream stream(cpu);
  const auto wrap = [&](const Tensor& x) { return memory(describe(x), cpu, x.raw_data()); };
  const Tensor a = job.inputs[0];
  const Tensor b = job.inputs.size() > 1 ? job.inputs[1] : load_npy(job.folder / "weights.npy");
  const Tensor y = Tensor::empty({a.shape()[0], b.shape()[1]}, DType::float32);
  const Tag layout = job.configuration == "packed" ? Tag::any : Tag::ab;
  const dnnl::matmul::primitive_desc description(cpu, describe(a), describe(b, layout),
                                                 describe(y));

  memory weights = wrap(b);
  if (description.weights_desc() != weights.get_desc()) {
    memory packed(description.weights_desc(), cpu);
    dnnl::reorder(weights, packed).execute(stream, weights, packed);
    weights = packed;
  }
  const std::unordered_map<int, memory> arguments{
      {DNNL_ARG_SRC, wrap(a)}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, wrap(y)}};
  return {[stream, arguments, kept = b, product = dnnl::matmul(description)] {
            product.execute(stream, arguments);
          },
          [y] { return std::vector{y}; }};
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  const dnnl::version_t& version = *dnnl::version();
  return tarn::bench::run_side(argc, argv,
                               fmt::format("{}.{}.{}", version.major, version.minor, version.patch),
                               tarn::bench::load);
}
