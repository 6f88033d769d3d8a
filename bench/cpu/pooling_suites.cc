#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "bench/cpu/dice.h"
#include "bench/cpu/suites.h"

namespace tarn::bench {
namespace {

using enum PoolType;

struct NamedPooling {
  std::string name;
  Pooling pooling;
};

Pooling sliding(PoolType type, const Dims& shape, int kernel, int stride, int pad) {
  const int rank = shape.size() - 2;
  return {shape,
          {.type = type,
           .kernel = Dims::filled(rank, kernel),
           .stride = Dims::filled(rank, stride),
           .pad = pad == 0 ? Dims{} : Dims::filled(rank, pad)}};
}

std::vector<NamedPooling> network_layers() {
  return {{"ResNet stem", sliding(max, {1, 64, 112, 112}, 3, 2, 1)},
          {"ResNet stem, batch", sliding(max, {32, 64, 112, 112}, 3, 2, 1)},
          {"VGG", sliding(max, {8, 128, 112, 112}, 2, 2, 0)},
          {"AlexNet", sliding(max, {16, 256, 27, 27}, 3, 2, 0)},
          {"LeNet", sliding(max, {64, 6, 28, 28}, 2, 2, 0)},
          {"Inception", sliding(avg, {8, 288, 35, 35}, 3, 1, 1)},
          {"GoogLeNet", sliding(max, {8, 480, 14, 14}, 3, 1, 1)},
          {"DenseNet", sliding(avg, {8, 128, 56, 56}, 2, 2, 0)},
          {"YOLO SPPF", sliding(max, {1, 256, 20, 20}, 5, 1, 2)},
          {"YOLO SPP", sliding(max, {1, 512, 19, 19}, 13, 1, 6)},
          {"classifier head", {{32, 2048, 7, 7}, {.type = avg, .global = true}}},
          {"3-D U-Net", sliding(max, {1, 32, 64, 64, 64}, 2, 2, 0)},
          {"I3D", sliding(max, {2, 192, 16, 28, 28}, 3, 1, 1)},
          {"audio", sliding(max, {16, 128, 4000}, 4, 4, 0)},
          {"Autoformer", sliding(avg, {32, 512, 120}, 25, 1, 0)}};
}

/// Calls `draw` once if the axes are to be alike, and otherwise for each.
template <class Draw>
Dims per_axis(int rank, bool alike, const Draw& draw) {
  Dims values{draw()};
  while (values.size() < rank) values.push_back(alike ? values[0] : draw());
  return values;
}

void draw_sliding_windows(Dice& dice, int rank, PoolOptions& options) {
  const bool alike = !dice.one_in(4);
  options.kernel = per_axis(rank, alike, [&] { return dice.size_between(2, 31); });
  options.stride = per_axis(rank, alike, [&] { return dice.size_between(1, 4); });
  if (dice.one_in(7)) options.dilation = per_axis(rank, alike, [&] { return dice.between(2, 3); });
  if (dice.one_in(3)) {
    options.convention = dice.one_of({PoolConvention::ceil, PoolConvention::full});
  }
  if (dice.one_in(3)) return;
  const bool uneven = dice.one_in(3);
  for (const std::int64_t kernel : options.kernel) {
    if (uneven) {
      options.pad_begin.push_back(dice.between(0, kernel / 2));
      options.pad_end.push_back(dice.between(0, kernel / 2));
    } else {
      options.pad.push_back(kernel / 2);
    }
  }
  options.count_include_pad = options.type != avg || dice.one_in(2);
}

/// Leaves out what would make the run long, and empty windows, on which the libraries differ.
bool is_worth_timing(Pooling pooling) {
  constexpr std::int64_t most_elements = 8'000'000;
  constexpr std::int64_t most_taps = 50'000'000;
  pooling.channels = Channels::blocked;
  const PlainPooling plain(pooling);
  return !plain.has_empty_window && plain.input.product() <= most_elements &&
         plain.output.product() * plain.kernel.product() <= most_taps;
}

bool windows_fit(const PoolOptions& options, const Dims& plane) {
  for (int axis = 0; axis < options.kernel.size(); ++axis) {
    const std::int64_t dilation = options.dilation.empty() ? 1 : options.dilation[axis];
    if (dilation * (options.kernel[axis] - 1) >= plane[axis]) return false;
  }
  return true;
}

Pooling draw_pooling(Dice& dice) {
  // These are drawn once, so that the limits on size do not make any kind of problem rarer.
  const int rank = dice.one_of({1, 2, 2, 2, 3});
  const PoolType type = dice.one_of({max, max, max, avg, avg, avg, sum, lp});
  const bool adaptive = dice.one_in(8);
  const std::int64_t longest = std::array{65536, 1024, 128}[rank - 1];
  while (true) {
    const Dims plane =
        per_axis(rank, dice.one_in(2), [&] { return dice.size_between(4, longest); });
    Pooling pooling{{dice.size_between(1, 64), dice.size_between(1, 2048)}, {.type = type}};
    for (const std::int64_t size : plane) {
      pooling.shape.push_back(size);
      if (adaptive) pooling.options.output_size.push_back(dice.size_between(1, size / 2));
    }
    if (!adaptive) draw_sliding_windows(dice, rank, pooling.options);
    if (windows_fit(pooling.options, plane) && is_worth_timing(pooling)) return pooling;
  }
}

std::vector<NamedPooling> drawn_layers(std::uint64_t seed, int count) {
  Dice dice(seed);
  std::vector<NamedPooling> layers;
  for (int i = 1; i <= count; ++i) layers.push_back({fmt::format("#{}", i), draw_pooling(dice)});
  return layers;
}

/// Only `max` records anything for backward, so the others have no training pass of their own.
std::vector<Problem> in_every_layout_and_pass(const std::vector<NamedPooling>& layers) {
  std::vector<Problem> problems;
  for (auto [name, pooling] : layers) {
    for (const Channels channels : {Channels::first, Channels::last, Channels::blocked}) {
      pooling.channels = channels;
      for (const Pass pass : {Pass::forward, Pass::training, Pass::backward}) {
        if (pass == Pass::training && pooling.options.type != max) continue;
        problems.push_back({name, {pooling, pass}});
      }
    }
  }
  return problems;
}

/// Forward and backward, channels first and last.
std::vector<Problem> in_the_main_columns(const std::vector<NamedPooling>& layers) {
  std::vector<Problem> problems = in_every_layout_and_pass(layers);
  std::erase_if(problems, [](const Problem& problem) {
    return problem.task.pass == Pass::training ||
           std::get<Pooling>(problem.task.operation).channels == Channels::blocked;
  });
  return problems;
}

std::vector<Problem> narrow_types() {
  std::vector<Problem> problems;
  for (const Problem& wide : in_the_main_columns(network_layers())) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::int8, DType::uint8}) {
      if (wide.task.pass == Pass::backward && !is_floating(dtype)) continue;
      problems.push_back(
          {wide.name, {wide.task.operation, wide.task.pass, dtype}, {{"float32", wide.task}}});
    }
  }
  return problems;
}

std::vector<Problem> wide_windows() {
  const Dims shape{1, 16, 128, 128};
  std::vector<Problem> problems = in_the_main_columns(
      {{"31x31", sliding(max, shape, 31, 1, 15)}, {"31x31", sliding(avg, shape, 31, 1, 15)}});
  for (Problem& problem : problems) {
    PoolOptions& narrow =
        std::get<Pooling>(problem.baseline.emplace(Baseline{"3x3", problem.task}).task.operation)
            .options;
    narrow.kernel = {3, 3};
    narrow.pad = {1, 1};
  }
  return problems;
}

std::vector<Problem> tiny_calls() {
  const Pooling tiny = sliding(max, {1, 8, 8, 8}, 2, 2, 0);
  return {{"tiny", {tiny}}, {"tiny, eager", {.operation = tiny, .eager = true}}};
}

/// Sizes on both sides of where a second thread starts to pay, and an image with few planes.
std::vector<Problem> against_one_thread() {
  std::vector<NamedPooling> layers{{"one image", sliding(max, {1, 3, 1024, 1024}, 3, 2, 1)},
                                   {"one plane", sliding(avg, {1, 1, 512, 512}, 3, 1, 1)}};
  for (const int side : {16, 32, 44, 64, 128}) {
    layers.push_back({fmt::format("side {}", side), sliding(max, {1, 16, side, side}, 2, 2, 0)});
  }
  std::vector<Problem> problems = in_the_main_columns(layers);
  for (Problem& problem : problems) {
    problem.baseline.emplace(Baseline{"1 thread", problem.task}).task.threads = 1;
  }
  return problems;
}

}  // namespace

std::vector<Suite> pooling_suites(std::uint64_t seed, int count) {
  const Problem long_signal{.name = "long signal",
                            .task = {sliding(avg, {1, 1, 19'199'998}, 1921, 1, 960)},
                            .has_peers = false};
  std::vector<Problem> wide = wide_windows();
  wide.push_back(long_signal);
  return {{"pooling", in_every_layout_and_pass(network_layers())},
          {"pooling-drawn", in_every_layout_and_pass(drawn_layers(seed, count))},
          {"types", narrow_types()},
          {"wide", wide},
          {"tiny", tiny_calls()},
          {"threads", against_one_thread()}};
}

}  // namespace tarn::bench
