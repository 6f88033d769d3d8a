// tarn export

#include "cli/setup.h"
#include "tarn/io/onnx.h"

namespace tarn::cli {

ExitStatus execute(const ExportArguments& arguments) {
  save_onnx(load_model(arguments.model), arguments.destination,
            {.external_data = arguments.external_data});
  return ExitStatus::success;
}

}  // namespace tarn::cli
