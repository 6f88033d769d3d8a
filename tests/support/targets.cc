#include "tests/support/targets.h"

#include <cstdlib>

#include "tarn/core/backend.h"
#include "tarn/core/cpu.h"
#include "tarn/core/error.h"

namespace tarn::test {

std::vector<std::string> all_targets() {
  std::vector<std::string> targets = instruction_sets();
  targets.emplace_back("cuda");
  return targets;
}

std::string target_test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::erase(name, '-');
  return name;
}

void OnEveryTarget::SetUp() {
  if (device().is_cpu()) return use_instruction_set(GetParam());
  try {
    Backend::of(device());
  } catch (const Error& error) {
    // Where a GPU is expected, a broken set-up must not pass as a skip.
    if (std::getenv("TARN_REQUIRE_GPU") != nullptr) throw;
    GTEST_SKIP() << error.what();
  }
}

void OnEveryTarget::TearDown() { use_instruction_set(instruction_sets().front()); }

}  // namespace tarn::test
