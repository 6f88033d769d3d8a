#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tarn/nn/fit.h"

namespace tarn::nn {

/// How far `fit` has come.
struct History {
  std::vector<EpochRecord> finished{};
  EpochRecord current{};
  /// How many batches of the current epoch are done.
  std::int64_t step = 0;

  /// For a checkpoint. No bit is lost.
  Notes to_notes() const;
  static History from_notes(const Notes& notes);

  void write_csv(const std::filesystem::path& path) const;
};

}  // namespace tarn::nn
