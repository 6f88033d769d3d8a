#include "graph/recipe.h"

namespace tarn {

Recipe Recipe::of(const Node& node) {
  Recipe recipe;
  recipe.add(node.kind);
  for (const ValueType& output : node.outputs) recipe.add(to_string(output));
  if (node.kind == Node::Kind::constant) {
    // Rules make small constants anew at each bind.
    constexpr std::size_t small = 1024;
    const Tensor& value = node.constant;
    if (value.bytes() > small) return recipe.add(node.serial);
    return recipe.add_bytes({static_cast<const char*>(value.raw_data()), value.bytes()});
  }
  if (node.kind != Node::Kind::op) return recipe.add(node.serial);

  const Op& op = *node.op;
  const TextAttributes text = op.print(node.attributes);
  const bool text_says_all = op.known_equal(node.attributes, node.attributes) &&
                             op.known_equal(op.parse(text), node.attributes);
  if (!text_says_all) return recipe.add(std::uint64_t{0}).add(node.serial);
  recipe.add(op.id()).add(text.size());
  for (const auto& [name, value] : text) recipe.add(name).add(value);
  return recipe;
}

Recipe& Recipe::add(std::string_view text) { return add(text.size()).add_bytes(text); }

Recipe& Recipe::add_bytes(std::string_view bytes) {
  using Wide = __uint128_t;
  constexpr Wide prime = (Wide{1} << 88) + 0x13b;
  Wide state = Wide{high_} << 64 | low_;
  for (const char byte : bytes) state = (state ^ static_cast<unsigned char>(byte)) * prime;
  high_ = static_cast<std::uint64_t>(state >> 64);
  low_ = static_cast<std::uint64_t>(state);
  return *this;
}

}  // namespace tarn
