#pragma once

#include <map>
#include <string>

#include "io/onnx/document.h"

namespace tarn {

/// An initializer, which becomes a parameter, a buffer or a constant as rows read it.
///
/// Exporters merge initializers that happen to be equal, so one may be read in several roles. Each
/// role then gets a value of its own, and so does each reader of a buffer.
class OnnxWeights {
 public:
  OnnxWeights(std::string name, const OnnxDocument::Initializer& initializer)
      : name_(std::move(name)), initializer_(initializer) {}
  /// What a Cast makes of `source`, which takes the roles that this is read in.
  OnnxWeights(std::string name, OnnxWeights& source, DType to)
      : name_(std::move(name)), initializer_(source.initializer_), source_(&source), dtype_(to) {}

  bool is_cast() const { return source_ != nullptr; }
  ValueType type() const { return {initializer_.type.shape, dtype_}; }
  const OnnxDocument::Initializer& initializer() const { return initializer_; }
  Symbol as(OnnxRole wanted);
  /// The value that has the initializer's name.
  Symbol first() { return first_.defined() ? first_ : as(OnnxRole::automatic); }

 private:
  OnnxRole resolve(OnnxRole wanted) const;
  Symbol make(OnnxRole role);

  std::string name_;
  const OnnxDocument::Initializer& initializer_;
  OnnxWeights* source_ = nullptr;
  DType dtype_ = initializer_.type.dtype;
  Symbol first_;
  std::map<OnnxRole, Symbol> by_role_;
  int count_ = 0;
};

}  // namespace tarn
