#include "tests/support/seeds.h"

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>

#include "core/fail.h"

namespace tarn::test {

double test_scale() {
  const char* const text = std::getenv("TARN_TEST_SCALE");
  if (text == nullptr) return 1;
  const double scale = std::strtod(text, nullptr);
  if (!(scale > 0)) fail("TARN_TEST_SCALE must be a positive number, but is \"{}\"", text);
  return scale;
}

std::vector<std::uint64_t> seeds(int count) {
  if (const char* const only = std::getenv("TARN_TEST_SEED")) return {std::stoull(only)};
  std::vector<std::uint64_t> all(static_cast<std::size_t>(std::ceil(count * test_scale())));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace tarn::test
