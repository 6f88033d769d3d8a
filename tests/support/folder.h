#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

namespace tarn::test {

/// A test with a temporary folder of its own.
class WithFolder : public testing::Test {
 protected:
  WithFolder();
  ~WithFolder() override;

  /// Makes the folders that it needs, and gives the full path.
  std::filesystem::path write(const std::filesystem::path& name, const std::string& bytes) const;
  std::string read(const std::filesystem::path& name) const;

  std::filesystem::path folder;
};

}  // namespace tarn::test
