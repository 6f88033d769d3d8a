#pragma once

#include <tarn/tarn.h>

using Colour = std::array<std::uint8_t, 3>;

/// A picture to draw on. What falls outside it is dropped.
class Canvas {
 public:
  Canvas(int width, int height, Colour background);

  void box(int left, int top, int width, int height, Colour colour) const;
  /// Capitals are 7 * `zoom` pixels tall.
  void text(int left, int top, std::string line, Colour colour, int zoom = 2) const;

  /// uint8 (height, width, 3).
  const tarn::Tensor& pixels() const { return pixels_; }

 private:
  tarn::Tensor pixels_;
};
