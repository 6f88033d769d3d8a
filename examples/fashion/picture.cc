#include "picture.h"

#include <iomanip>
#include <numeric>
#include <sstream>

#include "canvas.h"

namespace {

constexpr std::array garments{"T-shirt", "Trouser", "Pullover", "Dress", "Coat",
                              "Sandal",  "Shirt",   "Sneaker",  "Bag",   "Boot"};
constexpr Colour white{255, 255, 255}, ink{40, 40, 40}, grey{225, 225, 225};
constexpr Colour green{20, 120, 60}, red{200, 40, 40}, blue{30, 90, 190}, pale_blue{190, 210, 240};

constexpr int side = 28, zoom = 3;
constexpr int columns = 9, rows = 3;
constexpr int margin = 30, cell_width = 104, cell_height = 132;
constexpr int width = 2 * margin + columns * cell_width;
constexpr int grid_top = 76, chart_top = grid_top + rows * cell_height + 44, chart_height = 240;

std::string fixed(double number, int decimals) {
  return (std::ostringstream() << std::fixed << std::setprecision(decimals) << number).str();
}

void draw_guess(const Canvas& canvas, int left, int top, const tarn::nn::Sample& sample,
                std::int64_t guess) {
  const float* const pixels = sample.input.data<float>();
  for (int i = 0; i < side * side; ++i) {
    const auto shade = static_cast<std::uint8_t>(255 * (1 - pixels[i]));
    canvas.box(left + i % side * zoom, top + i / side * zoom, zoom, zoom, {shade, shade, shade});
  }
  const std::int64_t label = *sample.target.data<std::int64_t>();
  canvas.text(left, top + side * zoom + 6, garments.at(guess), guess == label ? green : red);
  if (guess != label) {
    canvas.text(left, top + side * zoom + 26, std::string("is: ") + garments.at(label), ink, 1);
  }
}

/// Each column shows the range of its steps' losses, and the mean of those around it.
void draw_losses(const Canvas& canvas, const std::vector<double>& losses) {
  constexpr int left = margin + 44, chart_width = width - margin - left, smoothing = 8;
  constexpr double tick = 0.5, highest = 5 * tick;
  const auto y_of = [&](double loss) {
    return chart_top + static_cast<int>(chart_height * (1 - std::min(loss / highest, 1.0)));
  };
  const auto step_at = [&](int x) {
    return losses.begin() + std::clamp(x, 0, chart_width) * std::ssize(losses) / chart_width;
  };
  canvas.text(margin, chart_top - 34,
              "Training loss, over " + std::to_string(losses.size()) + " steps", ink);
  for (int i = 0; i * tick <= highest; ++i) {
    canvas.box(left, y_of(i * tick), chart_width, 1, grey);
    canvas.text(margin, y_of(i * tick) - 7, fixed(i * tick, 1), ink);
  }
  int last_y = chart_top;
  for (int x = 0; x < chart_width; ++x) {
    if (step_at(x) == step_at(x + 1)) continue;
    const auto [least, most] = std::minmax_element(step_at(x), step_at(x + 1));
    canvas.box(left + x, y_of(*most), 1, y_of(*least) - y_of(*most) + 1, pale_blue);
    const std::span around(step_at(x - std::min(x, smoothing)),
                           step_at(x + std::min(x, smoothing) + 1));
    const int y =
        y_of(std::reduce(around.begin(), around.end()) / static_cast<double>(around.size()));
    canvas.box(left + x - 1, std::min(y, last_y), 2, std::abs(y - last_y) + 2, blue);
    last_y = y;
  }
}

}  // namespace

tarn::Tensor draw_results(const Results& results, const tarn::nn::Dataset& test) {
  const Canvas canvas(width, chart_top + chart_height + margin, white);
  canvas.text(margin, margin - 4, "Fashion-MNIST: " + fixed(100 * results.accuracy, 2) + "% right",
              ink, 3);
  for (int i = 0; i < rows * columns && i < test.size(); ++i) {
    draw_guess(canvas, margin + i % columns * cell_width, grid_top + i / columns * cell_height,
               test.at(i), results.guesses[i]);
  }
  draw_losses(canvas, results.losses);
  return canvas.pixels();
}
