#include "io/onnx/ops/pooling_forms.h"

#include "ops/lowest_finite.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::pooling_forms {
namespace {

Dims spatial_axes(int count) {
  Dims axes;
  for (int i = 0; i < count; ++i) axes.push_back(first_spatial + i);
  return axes;
}

PoolOptions as_sum(PoolOptions options) {
  options.type = PoolType::sum;
  options.divisor_override = {};
  return options;
}

/// It lists every axis, because ONNX Runtime mistakes a Pad with `axes` that follows a Transpose.
template <Operand List>
Symbol padded(const Symbol& x, const List& before, const List& after, Scalar value) {
  const List planes = list_of(Dims{0, 0});
  return pad(x, concat({planes, before, planes, after}), PadMode::constant, value.as(x.dtype()));
}

Symbol padded(const Symbol& x, const OnnxPadding& pads, Scalar value) {
  return padded(x, list_of(pads.begin), list_of(pads.end), value);
}

/// What `same_upper` or `same_lower` adds before and after axes of these sizes.
template <Operand List>
std::pair<List, List> same_pads(const List& sizes, const PoolOptions& options) {
  Dims reach;
  Dims strides;
  for (int i = 0; i < options.kernel.size(); ++i) {
    reach.push_back(extent(options, i) - 1);
    strides.push_back(value_or(options.stride, i, 1));
  }
  const List total = maximum(list_of(reach) - mod(sizes - 1, list_of(strides)), 0);
  const List before = (total + (options.convention == PoolConvention::same_lower ? 1 : 0)) / 2;
  return {before, total - before};
}

Scalar lowest(DType dtype) {
  const double value = lowest_finite(dtype);
  return is_floating(dtype) ? Scalar(value) : Scalar(static_cast<std::int64_t>(value));
}

/// What `avg` divides each window's sum by.
Symbol tap_counts(const Symbol& x, const PoolOptions& options) {
  const Symbol plane = concat<Symbol>({list_of(Dims{1, 1}), shape_of(x, {first_spatial})});
  Symbol counted = full(plane, 1, x.dtype());
  PoolOptions sums = as_sum(options);
  if (options.count_include_pad && !options.kernel.empty()) {
    const OnnxPadding pads = padding_of(options, x.shape());
    OnnxPadding overhang = with_overhang(options, x.shape());
    if (overhang.end == pads.end) return Scalar(options.kernel.product()).as(x.dtype());
    counted = padded(counted, pads, 1);
    overhang.begin = {};
    std::ranges::transform(overhang.end, pads.end, overhang.end.begin(), std::minus());
    sums = with_pads(sums, overhang);
  }
  return maximum(round(pool(counted, sums)), 1);
}

}  // namespace

PoolOptions with_pads(PoolOptions options, const OnnxPadding& pads) {
  options.pad = {};
  options.pad_begin = pads.begin;
  options.pad_end = pads.end;
  options.convention = pads.convention;
  return options;
}

OnnxPadding padding_of(const PoolOptions& options, const Shape& x) {
  if (!is_automatic({.convention = options.convention})) return given_pads(options);
  Dims sizes;
  for (int i = 0; i < options.kernel.size(); ++i) {
    const std::int64_t size = x.has_rank() ? x[first_spatial + i].size() : -1;
    // With a stride of 1, any size gives the same pads.
    if (size < 0 && value_or(options.stride, i, 1) > 1) return {.convention = options.convention};
    sizes.push_back(size);
  }
  const auto [before, after] = same_pads(list_of(sizes), options);
  return {Dims(before.to_vector<std::int64_t>()), Dims(after.to_vector<std::int64_t>())};
}

OnnxPadding with_overhang(const PoolOptions& options, const Shape& x) {
  OnnxPadding pads = padding_of(options, x);
  for (int i = 0; i < pads.end.size(); ++i) {
    const std::int64_t stride = value_or(options.stride, i, 1);
    const std::int64_t width = extent(options, i);
    const std::int64_t given = pads.end[i];
    std::int64_t& end = pads.end[i];
    end = end_pad_as_valid(options.convention, given, stride, [&] { return width; });
    if (end > given && x.has_rank() && x[first_spatial + i].is_known()) {
      const std::int64_t unused =
          (x[first_spatial + i].size() + pads.begin[i] + end - width) % stride;
      end = std::max(given, end - unused);
    }
  }
  return pads;
}

std::optional<PoolOptions> as_sliding(PoolOptions options, const Shape& x) {
  if (!x.has_rank()) return std::nullopt;
  const Dims counts = std::exchange(options.output_size, {});
  options.global = false;
  for (int i = 0; i < x.rank() - first_spatial; ++i) {
    const std::int64_t size = x[first_spatial + i].size();
    if (size <= 0 || size % value_or(counts, i, 1) != 0) return std::nullopt;
    options.kernel.push_back(size / value_or(counts, i, 1));
  }
  options.stride = options.kernel;
  return with_pads(options, {});
}

Symbol pool_cropped(const Symbol& x, const PoolOptions& options) {
  OnnxPadding pads = given_pads(options);
  pads.convention = options.convention;
  SliceRanges kept{Dims::filled(pads.end.size(), 0), {}, spatial_axes(pads.end.size())};
  for (std::int64_t& end : pads.end) kept.ends.push_back(end < 0 ? std::exchange(end, 0) : to_end);
  return pool(slice(x, kept), with_pads(options, pads));
}

Symbol pool_padded(const Symbol& x, const PoolOptions& options) {
  const Scalar filler = options.type == PoolType::max ? lowest(x.dtype()) : 0;
  const OnnxPadding pads = with_overhang(options, x.shape());
  if (!is_automatic(pads)) return pool(padded(x, pads, filler), with_pads(options, {}));
  const auto [before, after] = same_pads(shape_of(x, {first_spatial}), options);
  return pool(padded(x, before, after, filler), with_pads(options, {}));
}

Symbol sum_from_average(const Symbol& x, const PoolOptions& options) {
  PoolOptions average = with_pads(options, with_overhang(options, x.shape()));
  average.type = PoolType::avg;
  average.count_include_pad = true;
  return pool(x, average) * options.kernel.product();
}

Symbol average_from_sums(const Symbol& x, const PoolOptions& options) {
  const Symbol values = is_floating(x.dtype()) ? x : cast(x, DType::float32);
  const Symbol sums = pool(values, as_sum(options));
  const Symbol divisor = options.divisor_override
                             ? Scalar(*options.divisor_override).as(values.dtype())
                             : tap_counts(values, options);
  if (is_floating(x.dtype())) return sums / divisor;
  const int least = x.dtype() == DType::int8 ? -128 : 0;
  return cast(clip(round(round(sums) / divisor), least, least + 255), x.dtype());
}

Symbol lp_from_sums(const Symbol& x, const PoolOptions& options) {
  const Symbol sums = pool(power(options.lp_signed ? x : abs(x), options.p), as_sum(options));
  if (!options.lp_signed) return power(sums, 1 / options.p);
  return sign(sums) * power(abs(sums), 1 / options.p);
}

Symbol gathered_windows(Symbol x, const PoolOptions& options) {
  const auto integer = [](std::int64_t value) { return Tensor::scalar(value); };
  for (int i = 0; i < options.output_size.size(); ++i) {
    const int axis = first_spatial + i;
    const std::int64_t count = options.output_size[i];
    const Tensor places = reshape(range(0, count), {count, 1});
    const Symbol size = gather(shape_of(x), integer(axis));
    const Symbol starts = size * places / count;
    const Symbol ends = (size * (places + 1) + (count - 1)) / count;
    const Symbol cells = starts + range(integer(0), max(ends - starts), integer(1));
    const Symbol taps = gather(x, minimum(cells, ends - 1), axis);
    // A 0 keeps a size, and the rest lines the mask up with the later axes.
    Dims mask_shape = Dims::filled(options.output_size.size() - i + 1, 1);
    mask_shape[0] = mask_shape[1] = 0;
    x = options.type == PoolType::max
            ? max(taps, {.axes = {axis + 1}})
            : sum(where(reshape(less(cells, ends), mask_shape), taps, 0), {.axes = {axis + 1}});
  }
  return x;
}

}  // namespace tarn::pooling_forms
