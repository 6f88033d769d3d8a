#include "nn/trainer/parameters.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/fail.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/loss.h"
#include "tarn/ops/optimizer.h"
#include "tarn/ops/reduce.h"

namespace tarn::nn {
namespace {

const Variable& variable_of(const Symbol& symbol) { return *symbol.node().variable; }

bool matches_whole(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  // Each piece between two stars takes its first place, which leaves the most for the rest.
  while (star != std::string_view::npos) {
    const std::size_t place = name.find(pattern.substr(0, star));
    if (place == std::string_view::npos) return false;
    name.remove_prefix(place + star);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
  }
  return name.ends_with(pattern);
}

bool matches(const std::string& pattern, const Symbol& variable) {
  const std::string& name = variable_of(variable).name();
  return matches_whole(pattern, name) || matches_whole(pattern + ".*", name);
}

bool any_matches(const std::vector<std::string>& patterns, const Symbol& variable) {
  return std::ranges::any_of(patterns, [&](auto& pattern) { return matches(pattern, variable); });
}

void check_patterns(const TrainerOptions& options, const std::vector<Symbol>& variables) {
  const auto check = [&](const std::string& pattern) {
    if (std::ranges::none_of(variables, [&](auto& symbol) { return matches(pattern, symbol); })) {
      fail("no variable matches \"{}\"", pattern);
    }
  };
  std::ranges::for_each(options.frozen, check);
  std::ranges::for_each(options.train_only, check);
  std::ranges::for_each(options.rules, check, &ParameterRule::pattern);
}

/// PyTorch's names.
std::vector<const char*> state_names(const Optimizer& optimizer) {
  const Sgd* const sgd = std::get_if<Sgd>(&optimizer);
  if (sgd == nullptr) return {"exp_avg", "exp_avg_sq"};
  if (sgd->momentum != 0) return {"momentum_buffer"};
  return {};
}

/// `scale`, lowered so that the scaled gradients have a norm of at most `limit`.
Symbol clipped(const Symbol& scale, const std::vector<Symbol>& gradients, double limit) {
  Symbol squares;
  for (const Symbol& gradient : gradients) {
    if (!gradient.defined()) continue;
    const Symbol part = sum_square(gradient);
    squares = squares.defined() ? squares + cast_like(part, squares) : part;
  }
  const Symbol norm =
      check_range(sqrt(cast_like(squares, scale)) * scale, {.what = "the gradients' norm"});
  constexpr double pytorch_margin = 1e-6;
  return scale * minimum(limit / (norm + pytorch_margin), 1);
}

}  // namespace

TensorType precise_type(const Symbol& parameter) {
  TensorType type = variable_of(parameter).type();
  if (type.dtype != DType::float64) type.dtype = DType::float32;
  return type;
}

Parameters::Parameters(std::vector<Symbol> variables, const Optimizer& optimizer,
                       const TrainerOptions& options)
    : variables_(std::move(variables)), max_norm_(options.max_gradient_norm) {
  if (max_norm_ && (std::isnan(*max_norm_) || *max_norm_ <= 0)) {
    fail("max_gradient_norm must be positive, but is {}", *max_norm_);
  }
  check_patterns(options, variables_);
  for (const Symbol& symbol : std::views::reverse(variables_)) {
    if (any_matches(options.frozen, symbol) ||
        (!options.train_only.empty() && !any_matches(options.train_only, symbol))) {
      frozen_.insert(&variable_of(symbol));
    } else if (variable_of(symbol).is_trainable() && is_floating(symbol.dtype())) {
      trained_.push_back(symbol);
    }
  }
  if (trained_.empty()) fail("there is no parameter to train");

  for (const Symbol& parameter : trained_) {
    Slot& slot = slots_.emplace_back(Slot{optimizer});
    for (const ParameterRule& rule : options.rules) {
      if (!matches(rule.pattern, parameter)) continue;
      slot.rate_scale = rule.rate_scale.value_or(slot.rate_scale);
      std::visit(
          [&](auto& own) { own.weight_decay = rule.weight_decay.value_or(own.weight_decay); },
          slot.optimizer);
    }
    for (const char* name : state_names(optimizer)) {
      slot.state.push_back(
          buffer(fmt::format("optimizer/{}/{}", variable_of(parameter).name(), name),
                 Tensor::zeros(precise_type(parameter))));
    }
    // The operator checks the options, and now is the time to hear of a bad one.
    const TensorType type = precise_type(parameter);
    update(slots_.size() - 1, input("", type.shape, type.dtype), input("", {2}, DType::float64),
           Tensor::scalar(1.0));
  }
}

std::vector<Symbol> Parameters::with_state() const {
  std::vector<Symbol> all = variables_;
  for (const Slot& slot : slots_) all.insert(all.end(), slot.state.begin(), slot.state.end());
  return all;
}

const char* Parameters::optimizer_name() const {
  return std::array{"sgd", "adam", "adamw"}.at(slots_.front().optimizer.index());
}

std::vector<Symbol> Parameters::checks(const std::vector<Symbol>& gradients) const {
  const Op& check = default_registry().at("CheckGradient");
  std::vector<Symbol> nodes;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    nodes.push_back(make_node(check, {}, {gradients[i]}, trained_[i].name()));
  }
  return nodes;
}

std::vector<Symbol> Parameters::updates(const std::vector<Symbol>& gradients,
                                        const Symbol& controls, Symbol scale) const {
  if (max_norm_) scale = clipped(scale, gradients, *max_norm_);
  std::vector<Symbol> nodes;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) nodes.push_back(update(i, gradients[i], controls, scale));
  }
  return nodes;
}

Symbol Parameters::update(std::size_t index, const Symbol& gradient, const Symbol& controls,
                          const Symbol& scale) const {
  const Slot& slot = slots_[index];
  std::vector<Symbol> inputs{trained_[index], gradient, controls, scale};
  inputs.insert(inputs.end(), slot.state.begin(), slot.state.end());
  const auto node = [&](const char* op, Attributes options) {
    return make_node(default_registry().at(op), std::move(options), inputs, inputs[0].name());
  };
  const auto node_for = [&]<class Kind>(const Kind& own) {
    if constexpr (std::same_as<Kind, Sgd>) {
      return node("SgdUpdate",
                  SgdUpdateOptions{own.momentum, own.nesterov, own.weight_decay, slot.rate_scale});
    } else {
      return node("AdamUpdate",
                  AdamUpdateOptions{own.beta1, own.beta2, own.epsilon, own.weight_decay,
                                    std::same_as<Kind, AdamW>, slot.rate_scale});
    }
  };
  return std::visit(node_for, slot.optimizer);
}

}  // namespace tarn::nn
