#include "ops/families.h"
#include "ops/shape/operators.h"

namespace tarn {

void register_shape(Registry& registry) {
  using namespace shapes;
  register_concat(registry);
  register_gather(registry);
  register_pad(registry);
  register_sizes(registry);
  register_slice(registry);
  register_tile(registry);
  register_transpose(registry);
  register_views(registry);
}

}  // namespace tarn
