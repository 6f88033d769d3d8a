#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tarn/core/device.h"

namespace tarn::test {

/// The names of this machine's instruction sets, and "cuda".
std::vector<std::string> all_targets();
std::string target_test_name(const testing::TestParamInfo<std::string>& info);

/// A test that runs once on each instruction set and once on the GPU, or is skipped without one.
/// Put tensors on `device()`.
class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;
  static Device device() { return GetParam() == "cuda" ? Device::cuda() : Device::cpu(); }
};

/// Declares a suite of TEST_P tests that run on every target.
#define TARN_SUITE_ON_EVERY_TARGET(Suite)                                           \
  class Suite : public ::tarn::test::OnEveryTarget {};                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::tarn::test::all_targets()), \
                           ::tarn::test::target_test_name)

}  // namespace tarn::test
