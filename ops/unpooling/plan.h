#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "ops/pooling/direction.h"
#include "ops/unpooling/geometry.h"
#include "tarn/graph/kernel.h"

namespace tarn::unpooling {

/// "MaxUnpool" takes (values, indices, output_shape), the last optional and read on the host.
/// "MaxUnpoolBackward" takes (dy, indices, values), and reads only the type of the last.
enum Input : std::size_t { data_input, indices_input, shape_input };

using pooling::Direction;

Geometry make_geometry(const KernelSpec& spec, Direction direction);

/// For Kernel::explain_failure.
std::function<std::string(std::int64_t)> explain_bad_index(const Geometry& geometry);

}  // namespace tarn::unpooling
