#include "cli/images.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/setup.h"
#include "core/fail.h"
#include "tarn/io/image.h"

namespace tarn::cli {
namespace {

struct ImageAxes {
  bool channels_last = false;
  Dim channels;
  Dim height;
  Dim width;
};

/// Channels come first, unless only the last axis can be the channels.
ImageAxes image_axes(const Symbol& input) {
  const Shape& shape = input.shape();
  if (!shape.has_rank()) return {};
  const int first = shape.rank() - 3;
  if (first == 0 || (first == 1 && Shape{shape[0]}.may_equal({1}))) {
    const auto is_channels = [](const Dim& dim) { return dim.size() >= 1 && dim.size() <= 4; };
    const Dim& a = shape[first];
    const Dim& b = shape[first + 1];
    const Dim& c = shape[first + 2];
    if (!is_channels(a) && is_channels(c)) return {true, c, a, b};
    // Keras gives grey images no axis of channels.
    if (first == 0 && !a.is_known() && c.is_known()) return {false, 1, b, c};
    if (is_channels(a) || !a.is_known()) return {false, a, b, c};
    if (!c.is_known()) return {true, c, a, b};
  }
  fail("{} is {}, which is not one image of 1 to 4 channels", input.node().label(), input.type());
}

/// Height and width, with 0 for what follows the image.
Dims wanted_size(const Symbol& input, const ImageAxes& axes, const std::string& text) {
  if (text.empty()) {
    return {std::max<std::int64_t>(axes.height.size(), 0),
            std::max<std::int64_t>(axes.width.size(), 0)};
  }
  Dims size = with_context([] { return "--size"; }, [&] { return parse_sizes(text); });
  if (size.size() == 1) size.push_back(size[0]);
  if (size.size() != 2 || std::ranges::min(size) < 1) {
    fail("--size needs a height and a width above 0, as in 224x224, but gives {}", size);
  }
  if (!Shape{axes.height, axes.width}.may_equal(size)) {
    fail("{} must be {}, but --size gives {}", input.node().label(), input.type(), size);
  }
  return size;
}

/// The scores themselves if the model ends in a softmax, and otherwise their softmax.
std::vector<double> probabilities_of(std::span<const double> scores) {
  std::vector<double> shares(scores.begin(), scores.end());
  const auto total = [&] { return std::accumulate(shares.begin(), shares.end(), 0.0); };
  if (std::ranges::min(scores) >= 0 && std::abs(total() - 1) < 0.01) return shares;
  const double most = std::ranges::max(scores);
  for (double& share : shares) share = std::exp(share - most);
  const double sum = total();
  for (double& share : shares) share /= sum;
  return shares;
}

void add_top_classes(Table& table, std::span<const double> scores,
                     const std::vector<std::string>& labels, int count) {
  const std::vector<double> probabilities = probabilities_of(scores);
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    return std::isnan(scores[index]) ? INFINITY : -scores[index];
  });
  order.resize(std::min(order.size(), static_cast<std::size_t>(count)));
  table.push_back({"class", "score", "probability", "label"});
  for (const std::size_t index : order) {
    table.push_back({std::to_string(index), fmt::format("{:.5g}", scores[index]),
                     fmt::format("{:.2f}%", 100 * probabilities[index]), labels[index]});
  }
}

}  // namespace

Tensor load_image_for(const Symbol& input, const std::filesystem::path& path,
                      const ImageArguments& arguments) {
  const ImageAxes axes = image_axes(input);
  const Dims size = wanted_size(input, axes, arguments.size);
  const ImageInputOptions options{
      .height = size[0],
      .width = size[1],
      .shorter_side = arguments.resize,
      .stretch = arguments.stretch,
      .interpolation =
          with_context([] { return "--interpolation"; },
                       [&] { return TextCodec<Interpolation>::parse(arguments.interpolation); }),
      .bgr = arguments.bgr,
      .scale = arguments.scale,
      .mean = arguments.mean,
      .std = arguments.std,
      .channels_last = axes.channels_last,
      .dtype = input.dtype()};
  const int channels = axes.channels.is_known() ? static_cast<int>(axes.channels.size()) : 3;
  const Tensor batch = image_input(load_image(path, {.channels = channels}), options);
  if (input.shape().rank() != 3) return batch;
  return batch.viewed_as({batch.shape().slice(1, 4), batch.dtype()});
}

Table top_classes(std::span<const Tensor> outputs, const std::vector<std::string>& labels,
                  int count) {
  const std::int64_t classes = std::ssize(labels);
  const auto found = std::ranges::find_if(outputs, [&](const Tensor& output) {
    return output.size() == classes ||
           (output.rank() > 1 && output.shape().slice(1, output.rank()).product() == classes);
  });
  if (found == outputs.end()) {
    std::vector<std::string> shapes;
    for (const Tensor& output : outputs) shapes.push_back(to_string(output.shape()));
    fail("--labels has {} lines, but no output has that many classes: the model gives {}", classes,
         fmt::join(shapes, ", "));
  }
  const std::vector<double> scores = found->to_doubles();
  Table table;
  for (auto rest = std::span(scores); !rest.empty(); rest = rest.subspan(labels.size())) {
    add_top_classes(table, rest.first(labels.size()), labels, count);
  }
  return table;
}

}  // namespace tarn::cli
