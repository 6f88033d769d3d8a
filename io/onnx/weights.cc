#include "io/onnx/weights.h"

#include "core/fail.h"
#include "tarn/ops/unary.h"

namespace tarn {

OnnxRole OnnxWeights::resolve(OnnxRole wanted) const {
  const TensorType& type = initializer_.type;
  if (initializer_.role != OnnxRole::automatic) return initializer_.role;
  if (!is_floating(type.dtype)) return OnnxRole::constant;
  if (wanted != OnnxRole::automatic && wanted != OnnxRole::factor) return wanted;
  const bool is_number = wanted == OnnxRole::factor ? type.size() == 1 : type.shape.empty();
  return is_number ? OnnxRole::constant : OnnxRole::parameter;
}

Symbol OnnxWeights::make(OnnxRole role) {
  const std::string name = ++count_ == 1 ? name_ : fmt::format("{}#{}", name_, count_);
  if (is_cast()) return cast(source_->as(role), dtype_).named(name);
  if (role == OnnxRole::constant) return Symbol(initializer_.read()).named(name);
  return (role == OnnxRole::buffer ? buffer : parameter)(name, initializer_.read());
}

Symbol OnnxWeights::as(OnnxRole wanted) {
  const OnnxRole role = resolve(wanted);
  Symbol& value = by_role_[role];
  const bool is_private = role == OnnxRole::buffer && initializer_.role != role;
  if (!value.defined() || is_private) value = make(role);
  if (!first_.defined()) first_ = value;
  return value;
}

}  // namespace tarn
