// The element-wise kernels. Each holds a whole family of formulas and picks one at run time, which
// costs a branch that all threads take alike, and keeps the kernels few.

#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/elementwise/cuda/work.h"
#include "ops/elementwise/scalar.h"

namespace tarn::elementwise::gpu {
namespace {

using namespace tarn::gpu;

constexpr Index block_size = default_block_size;

/// The offsets in an operand of `Count` elements of the output, `step` apart. Those past the end
/// are the last element's.
template <int Count>
__device__ Pack<Index, Count> offsets_of(const Operand& operand, Index first, Index step,
                                         Index end) {
  Pack<Index, Count> indices;
  Pack<Index, Count> offsets;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    indices[i] = min_of(first + i * step, end - 1);
    offsets[i] = indices[i] * operand.unit;
  }
#pragma unroll 1
  for (int t = 0; t < operand.term_count; ++t) {
    const Operand::Term term = operand.terms[t];
#pragma unroll
    for (int i = 0; i < Count; ++i) offsets[i] += term.divisor.quotient(indices[i]) * term.factor;
  }
  return offsets;
}

template <class T>
__device__ T constant_of(const Work& work) {
  T element;
  const std::uint64_t bits = work.constant;
  memcpy(static_cast<void*>(&element), &bits, sizeof element);
  return element;
}

/// A thread computes two packs of the output, this many elements apart.
template <class T>
constexpr Index pack_step = block_size * lanes_of<T>;

/// An operand's elements for a thread's two packs. They wait as raw words, because unpacking them
/// would wait for the load, and hold back the loads after it.
using TwoPacks = Pack<uint4, 2>;

template <class T>
__device__ TwoPacks load_contiguous(const Work& work, const Operand& operand, Index first) {
  const auto offsets = offsets_of<2>(operand, first, pack_step<T>, work.count);
  const T* const data = static_cast<const T*>(operand.data);
  return {load_pack<1>(reinterpret_cast<const uint4*>(data + offsets[0]))[0],
          load_pack<1>(reinterpret_cast<const uint4*>(data + offsets[1]))[0]};
}

template <class T>
__device__ uint4 repeated(T element) {
  Pack<T> pack;
#pragma unroll
  for (int lane = 0; lane < lanes_of<T>; ++lane) pack[lane] = element;
  return bits_as<uint4>(pack);
}

template <class T>
__device__ uint4 gather(const Work& work, const Operand& operand, Index first) {
  const auto offsets = offsets_of<lanes_of<T>>(operand, first, 1, work.count);
  Pack<T> pack;
#pragma unroll
  for (int lane = 0; lane < lanes_of<T>; ++lane) {
    pack[lane] = static_cast<const T*>(operand.data)[offsets[lane]];
  }
  return bits_as<uint4>(pack);
}

template <class T>
__device__ TwoPacks load_elements(const Work& work, const Operand& operand, Index first) {
  if (operand.access != Access::repeated) {
    return {gather<T>(work, operand, first), gather<T>(work, operand, first + pack_step<T>)};
  }
  const T* const data = static_cast<const T*>(operand.data);
  if (data == nullptr) return {repeated(constant_of<T>(work)), repeated(constant_of<T>(work))};
  const auto offsets = offsets_of<2>(operand, first, pack_step<T>, work.count);
  return {repeated(data[offsets[0]]), repeated(data[offsets[1]])};
}

template <class T>
__device__ void store_results(const Work& work, Index first, Pack<float, lanes_of<T>> results) {
  constexpr int lanes = lanes_of<T>;
  T* const output = static_cast<T*>(work.output) + first;
  const int count = static_cast<int>(work.count - first);
  Pack<T> pack;
  if (work.accumulates) {
    pack = load_some<lanes>(output, count);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) results[lane] += widen(pack[lane]);
  }
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) pack[lane] = narrow<T>(results[lane]);
  store_some(output, pack, count);
}

template <class T, auto Last, int... K>
__global__ void __launch_bounds__(block_size)
    packed(decltype(Last) op, Coefficients<float> coefficients, const __grid_constant__ Work work) {
  constexpr int lanes = lanes_of<T>;
  const Index block_end = (blockIdx.x + 1) * 2 * pack_step<T>;
  const Index first = block_end - 2 * pack_step<T> + threadIdx.x * lanes;
  const bool is_wide[] = {work.operands[K].access == Access::contiguous &&
                          block_end <= work.count...};
  // The wide loads go first, because they take the longest.
  TwoPacks words[sizeof...(K)] = {};
  ((is_wide[K] ? void(words[K] = load_contiguous<T>(work, work.operands[K], first)) : void()), ...);
  ((is_wide[K] ? void() : void(words[K] = load_elements<T>(work, work.operands[K], first))), ...);

#pragma unroll 1
  for (Index at = first; at < min_of(block_end, work.count); at += pack_step<T>) {
    const Pack<T> operands[] = {bits_as<Pack<T>>(words[K][0])...};
    Pack<float, lanes> results;
    visit_op<Last>(op, [&]<auto Op>(Is<Op>) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        results[lane] = scalar::evaluate<Op>(coefficients, widen(operands[K][lane])...);
      }
    });
    store_results<T>(work, at, results);
    ((words[K][0] = words[K][1]), ...);
  }
}

/// The binary functions after this one give bool, or serve only the fused reduce.
constexpr BinaryOp last_packed(BinaryOp) { return BinaryOp::prelu; }
template <class Family>
constexpr Family last_packed(Family) {
  return last_of(Family{});
}

template <class T, class Family, int... K>
void launch_packed_family(Family op, Coefficients<double> coefficients, const Work& work,
                          Stream stream, std::integer_sequence<int, K...>) {
  launch(packed<T, last_packed(Family{}), K...>, {ceil_div<Index>(work.count, 2 * pack_step<T>)},
         stream, op, coefficients.as<float>(), work);
}

/// How many elements a thread of `mixed` takes: enough to keep 32 bytes of each operand in flight.
template <class V>
constexpr int batch = 32 / sizeof(V);

template <class V>
using Batch = Pack<V, batch<V>>;

template <class V>
__device__ Batch<V> load_converted(const Work& work, const Operand& operand, Index first) {
  const auto offsets = offsets_of<batch<V>>(operand, first, block_size, work.count);
  Batch<V> values;
  visit_dtype(operand.dtype, [&]<class T>(std::type_identity<T>) {
    const T* const data = static_cast<const T*>(operand.data);
#pragma unroll
    for (int i = 0; i < batch<V>; ++i) {
      values[i] = convert<V>(data != nullptr ? data[offsets[i]] : constant_of<T>(work));
    }
  });
  return values;
}

/// `convert` takes a double to 16 bits through float32. So that it rounds only once, the bits that
/// float32 would drop are folded into one that it keeps.
template <class T, class V>
__device__ T cast_result(V value) {
  if constexpr (HalfFloat<T> && std::is_same_v<V, double>) {
    constexpr std::uint64_t dropped = (std::uint64_t{1} << 39) - 1;
    const auto bits = bits_as<std::uint64_t>(value);
    value = bits_as<double>((bits | ((bits & dropped) + dropped)) & ~dropped);
  }
  return convert<T>(value);
}

template <class T>
__device__ T sum_of(T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a || b;
  } else {
    return narrow<T>(scalar::formula(Is<BinaryOp::add>{}, widen(a), widen(b)));
  }
}

template <class V>
__device__ void store_converted(const Work& work, Index first, const Batch<V>& results) {
  visit_dtype(work.output_type, [&]<class T>(std::type_identity<T>) {
    T* const output = static_cast<T*>(work.output) + first;
#pragma unroll
    for (int i = 0; i < batch<V>; ++i) {
      if (first + i * block_size >= work.count) break;
      const T result = cast_result<T>(results[i]);
      output[i * block_size] = work.accumulates ? sum_of(output[i * block_size], result) : result;
    }
  });
}

/// Out of line, so that a kernel holds one copy of the formulas.
template <class V>
__device__ __attribute__((noinline)) V apply_any(Function function, Coefficients<V> coefficients,
                                                 V a, V b, V c) {
  if (const auto* op = std::get_if<TernaryOp>(&function)) {
    return scalar::apply_up_to<last_of(TernaryOp{})>(*op, coefficients, a, b, c);
  }
  if (const auto* op = std::get_if<BinaryOp>(&function)) {
    return scalar::apply_up_to<BinaryOp::logical_xor>(*op, coefficients, a, b);
  }
  if (const auto* op = std::get_if<UnaryOp>(&function)) {
    return scalar::apply_up_to<last_of(UnaryOp{})>(*op, coefficients, a);
  }
  return scalar::apply_up_to<last_of(BackwardOp{})>(*std::get_if<BackwardOp>(&function),
                                                    coefficients, a, b);
}

template <class V>
__global__ void __launch_bounds__(block_size)
    mixed(Function function, Coefficients<V> coefficients, const __grid_constant__ Work work) {
  const Index first = blockIdx.x * block_size * batch<V> + threadIdx.x;
  if (first >= work.count) return;
  // The last operand is loaded first, so that each ends in its place.
  Batch<V> a{};
  Batch<V> b{};
  Batch<V> c{};
#pragma unroll 1
  for (int k = work.operand_count - 1; k >= 0; --k) {
    c = b;
    b = a;
    a = load_converted<V>(work, work.operands[k], first);
  }
  if (function != Function(UnaryOp::identity)) {
#pragma unroll
    for (int i = 0; i < batch<V>; ++i) a[i] = apply_any(function, coefficients, a[i], b[i], c[i]);
  }
  store_converted(work, first, a);
}

__global__ void clear(Tail tail, Divider<std::int64_t> width, Divider<std::int64_t> height,
                      std::byte* tensor) {
  const std::int64_t count = tail.groups * height.divisor() * width.divisor();
  for (auto i = grid_thread(); i < count; i += grid_threads()) {
    const auto [run, column] = width.divide(i);
    const auto [group, row] = height.divide(run);
    tensor[(group * tail.rows + tail.first_row + row) * tail.columns + tail.first_column + column] =
        {};
  }
}

}  // namespace

bool can_pack(const Plan& plan) {
  return plan.is_all(plan.output) && is_floating(plan.output) && plan.compute == DType::float32;
}

void launch_packed(const Formula& formula, const Work& work, Stream stream) {
  const auto launch_as = [&]<class T>(std::type_identity<T>) {
    std::visit(
        [&]<class Family>(Family op) {
          launch_packed_family<T>(op, formula.coefficients, work, stream,
                                  std::make_integer_sequence<int, operands_of<Family>>());
        },
        formula.function);
  };
  if (work.output_type == DType::float16) return launch_as(std::type_identity<float16>());
  if (work.output_type == DType::bfloat16) return launch_as(std::type_identity<bfloat16>());
  launch_as(std::type_identity<float>());
}

void launch_mixed(const Formula& formula, DType compute, const Work& work, Stream stream) {
  visit_compute_type(compute, [&]<class V>(std::type_identity<V>) {
    launch(mixed<V>, {ceil_div<Index>(work.count, block_size * batch<V>)}, stream, formula.function,
           formula.coefficients.as<V>(), work);
  });
}

void launch_clear(const Tail& tail, void* tensor, Stream stream) {
  const Divider<std::int64_t> width(tail.columns - tail.first_column);
  const Divider<std::int64_t> height(tail.rows - tail.first_row);
  launch(clear, threads_for_each(tail.groups * height.divisor() * width.divisor()), stream, tail,
         width, height, static_cast<std::byte*>(tensor));
}

}  // namespace tarn::elementwise::gpu
