#pragma once

// Small problems that the tests of training share.

#include <map>
#include <string>
#include <vector>

#include "tarn/graph/model.h"
#include "tarn/nn/data.h"

namespace tarn::test {

inline constexpr int picture_classes = 3;

/// Pictures (2, 6, 6), whose brightness tells their class.
nn::Dataset pictures(std::int64_t count, std::uint64_t seed = 0);
/// All of `data` in order.
nn::Batch whole(const nn::Dataset& data);

struct NetworkOptions {
  bool batch_norm = true;
  bool dropout = false;
};

/// Classifies `pictures`, with the layers "body.conv", "body.norm" and "head".
Model small_network(const NetworkOptions& options = {});

using Values = std::map<std::string, std::vector<double>>;

Values values_of(const Model& model);
/// The largest between two elements, or infinity for a NaN.
double distance(const Values& a, const Values& b);

}  // namespace tarn::test
