#pragma once

#include <gtest/gtest.h>

#include "tarn/core/device.h"

namespace tarn::test {

/// Whether `device` is the host stand-in for a GPU. That is slow, and has neither cuDNN nor cuBLAS,
/// so tests that need those or large tensors skip it.
bool is_stand_in(Device device);

/// For a fixture's SetUp. With TARN_REQUIRE_GPU set or the stand-in on, it fails the test instead.
void skip_without_gpu();

/// A test of the GPU alone, which is skipped without one.
class OnGpu : public testing::Test {
 protected:
  static constexpr Device gpu = Device::cuda();
  void SetUp() override { skip_without_gpu(); }
};

}  // namespace tarn::test
