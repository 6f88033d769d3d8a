#pragma once

#include <unordered_map>
#include <vector>

#include "tarn/graph/rewrite.h"

namespace tarn {

/// The rule of FWidens. It serves one pass, and remembers the roundings that it has put in, so
/// that later nodes can read past them.
class Widening {
 public:
  explicit Widening(const Registry& registry) : registry_(registry) {}

  std::vector<Symbol> operator()(const RewriteContext& context);

 private:
  bool applies(const RewriteContext& context) const;
  Symbol cast(const Symbol& value, DType dtype) const;

  const Registry& registry_;
  /// The casts to halves, by their nodes, which they keep alive.
  std::unordered_map<const Node*, Symbol> roundings_;
};

}  // namespace tarn
