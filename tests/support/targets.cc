#include "tests/support/targets.h"

#include "tarn/core/cpu.h"
#include "tests/support/gpu.h"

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
  skip_without_gpu();
}

void OnEveryTarget::TearDown() { use_instruction_set(instruction_sets().front()); }

}  // namespace tarn::test
