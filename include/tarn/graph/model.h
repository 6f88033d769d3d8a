#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/graph/graph.h"
#include "tarn/graph/symbol.h"
#include "tarn/graph/variable.h"

namespace tarn {

class FoldCache;

/// What a model says about itself. It has no effect on results, and ONNX files keep it.
struct ModelInfo {
  std::string name{};
  std::string description{};
  std::string domain{};
  std::int64_t version = 0;
  std::map<std::string, std::string> metadata{};
};

/// A graph with its inputs, outputs and Variables. Copies share all of it.
class Model {
 public:
  /// `updates` are nodes that write Variables. Each run does them last.
  Model(std::vector<Symbol> inputs, std::vector<Symbol> outputs, std::vector<Symbol> updates = {},
        ModelInfo info = {});

  const std::vector<Symbol>& inputs() const;
  const std::vector<Symbol>& outputs() const;
  const std::vector<Symbol>& updates() const;
  const Graph& graph() const;
  const ModelInfo& info() const;

  /// The output's name, or "output_N" if it has none.
  std::string output_name(std::size_t index) const;
  /// The value of that name, from anywhere in the graph. Throws unless there is exactly one.
  Symbol value(std::string_view name) const;
  /// Every parameter and buffer, in graph order.
  const std::vector<Symbol>& variables() const;
  Variable& variable(std::string_view name) const;

  /// Values computed from constants and Variables alone, shared by all executors of this model.
  FoldCache& fold_cache() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tarn
