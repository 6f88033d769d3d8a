#include <hwy/targets.h>

#include "core/fail.h"
#include "core/simd/target_name.h"
#include "tarn/core/cpu.h"

namespace tarn {
namespace {

/// Widest first, which is the order of their bits.
std::vector<std::int64_t> find_usable_targets() {
  // Highway would not count the baseline on a processor without AES, which no kernel uses.
  std::int64_t rest = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
  std::vector<std::int64_t> targets;
  for (; rest != 0; rest &= rest - 1) targets.push_back(rest & -rest);
  return targets;
}

const std::vector<std::int64_t>& usable_targets() {
  static const std::vector<std::int64_t> targets = find_usable_targets();
  return targets;
}

std::int64_t& active_target() {
  static std::int64_t target = usable_targets().front();
  return target;
}

}  // namespace

std::string target_name(std::int64_t target) {
  // Highway tells kinds of NEON apart, by extensions that no kernel uses.
  if (std::string_view(hwy::TargetName(target)).starts_with("NEON")) return "NEON";
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const std::int64_t target : usable_targets()) names.push_back(target_name(target));
  return names;
}

std::string active_instruction_set() { return target_name(active_target()); }

void use_instruction_set(std::string_view name) {
  for (const std::int64_t target : usable_targets()) {
    if (target_name(target) != name) continue;
    // Highway gives the wider targets the lower bits.
    hwy::DisableTargets(target - 1);
    active_target() = target;
    return;
  }
  fail("instruction set \"{}\" is not among those available: {}", name,
       fmt::join(instruction_sets(), ", "));
}

}  // namespace tarn
