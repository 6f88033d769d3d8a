#include "tarn/core/device.h"

#include <charconv>

#include "core/fail.h"

namespace tarn {

Device Device::parse(std::string_view text) {
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  constexpr std::string_view prefix = "cuda:";
  if (text.starts_with(prefix)) {
    const char* const end = text.data() + text.size();
    int index = -1;
    if (std::from_chars(text.data() + prefix.size(), end, index).ptr == end && index >= 0) {
      return cuda(index);
    }
  }
  fail("\"{}\" is not a device: expected cpu, cuda or cuda:N", text);
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.index);
}

}  // namespace tarn
