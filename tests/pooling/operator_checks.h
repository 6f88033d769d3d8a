#pragma once

// What the tests of pooling, unpooling and layout conversion share.

#include <optional>
#include <string_view>
#include <vector>

#include "tarn/core/request.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/symbol.h"
#include "tests/pooling/placement.h"

namespace tarn::test {

Request random_request(Random& random);

/// Every plane of a tensor, of whole numbers whose doubles the type still holds exactly.
std::vector<Plane> whole_planes(Random& random, const Placement& placement, DType dtype);

/// Runs an operator on guarded copies of the inputs, and expects exactly these planes, with zero
/// tails, from what the request does with them.
void expect_result(Device device, std::string_view op, const Attributes& options,
                   const std::vector<Tensor>& inputs, Request request, const Placement& placement,
                   std::vector<Plane> planes);

}  // namespace tarn::test
