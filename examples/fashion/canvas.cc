#include "canvas.h"

#include <stb_easy_font.h>

Canvas::Canvas(int width, int height, Colour background)
    : pixels_(tarn::Tensor::empty({height, width, 3}, tarn::DType::uint8)) {
  box(0, 0, width, height, background);
}

void Canvas::box(int left, int top, int width, int height, Colour colour) const {
  const std::int64_t rows = pixels_.shape()[0];
  const std::int64_t columns = pixels_.shape()[1];
  auto* const pixels = pixels_.data<std::uint8_t>();
  for (int y = std::max(top, 0); y < top + height && y < rows; ++y) {
    for (int x = std::max(left, 0); x < left + width && x < columns; ++x) {
      std::ranges::copy(colour, pixels + (y * columns + x) * 3);
    }
  }
}

void Canvas::text(int left, int top, std::string line, Colour colour, int zoom) const {
  // The font gives each stroke of a letter as a rectangle, clockwise from the top left.
  struct Corner {
    float x, y, z, colour;
  };
  constexpr std::size_t most_strokes = 16;
  std::vector<std::array<Corner, 4>> strokes(most_strokes * line.size());
  strokes.resize(stb_easy_font_print(0, 0, line.data(), nullptr, strokes.data(),
                                     static_cast<int>(std::span(strokes).size_bytes())));
  const auto zoomed = [=](float length) { return zoom * static_cast<int>(length); };
  for (const auto& [first, second, third, fourth] : strokes) {
    box(left + zoomed(first.x), top + zoomed(first.y), zoomed(third.x - first.x),
        zoomed(third.y - first.y), colour);
  }
}
