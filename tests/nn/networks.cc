#include "tests/nn/networks.h"

#include <cmath>

#include "tarn/nn/layers.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/unary.h"
#include "tests/support/tensors.h"

namespace tarn::test {

nn::Dataset pictures(std::int64_t count, std::uint64_t seed) {
  Random random(seed);
  const Tensor labels = random_tensor(random, {{count}, DType::int64}, 0, picture_classes);
  const Tensor brightness = reshape(cast(labels, DType::float32), {-1, 1, 1, 1});
  return nn::Dataset(random_tensor(random, {{count, 2, 6, 6}}) + brightness - 1, labels);
}

nn::Batch whole(const nn::Dataset& data) {
  return nn::batches(data, data.size(), {.shuffle = false}).at(0);
}

Model small_network(const NetworkOptions& options) {
  const Symbol image = input("image", {"batch", 2, 6, 6});
  Symbol h = nn::conv(image, "body.conv", {.channels = 4, .kernel = {3, 3}, .pad = {1, 1}});
  if (options.batch_norm) h = nn::batch_norm(h, "body.norm");
  h = flatten(max_pool(relu(h), {2, 2}));
  if (options.dropout) h = nn::dropout(h, 0.3);
  return Model({image}, {nn::dense(h, "head", picture_classes)});
}

Values values_of(const Model& model) {
  Values values;
  for (const Symbol& symbol : model.variables()) {
    values[symbol.name()] = symbol.node().variable->value().to_doubles();
  }
  return values;
}

double distance(const Values& a, const Values& b) {
  double largest = 0;
  for (const auto& [name, values] : a) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double gap = std::abs(values[i] - b.at(name).at(i));
      largest = std::isnan(gap) ? INFINITY : std::max(largest, gap);
    }
  }
  return largest;
}

}  // namespace tarn::test
