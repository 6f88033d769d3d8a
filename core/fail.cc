#include "core/fail.h"

namespace tarn {

void fail_formatted(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

}  // namespace tarn
