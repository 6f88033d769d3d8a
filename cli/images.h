#pragma once

// What `tarn run` does for image classifiers.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "tarn/graph/symbol.h"

namespace tarn::cli {

/// The image, in the type, size and layout that the model's input has.
Tensor load_image_for(const Symbol& input, const std::filesystem::path& path,
                      const ImageArguments& arguments);

/// The best `count` classes of each row, in the first output that has a score for each label.
Table top_classes(std::span<const Tensor> outputs, const std::vector<std::string>& labels,
                  int count);

}  // namespace tarn::cli
