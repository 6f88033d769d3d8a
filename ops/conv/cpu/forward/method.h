#pragma once

// The ways to convolve float32, channels-last images on one thread.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ops/conv/plan.h"
#include "ops/matmul/cpu/activation.h"
#include "ops/matmul/cpu/scratch.h"
#include "ops/matmul/cpu/span.h"

namespace tarn::cpu {

enum class Algorithm : std::uint8_t { direct, depthwise, winograd2, winograd4 };
std::span<const std::string_view> enum_names(Algorithm);

/// The quickest. It depends on no thread count, so neither do results.
Algorithm choose_algorithm(const conv_plan::Plan& plan, bool packs_in_each_run);

/// A streamed Winograd convolution transforms the weights of this many input channels at a time.
inline constexpr std::int64_t streamed_channels = 64;

/// Whether weights that change between runs are best read as they lie, by
/// `streamed_winograd_method`.
bool streams_weights(const conv_plan::Plan& plan);

/// A pointwise convolution can work out its input as it goes: `relu(concat(pieces) * scale +
/// shift)`.
struct Source {
  /// x itself, unless there is a scale.
  std::span<const void* const> pieces;
  const float* scale = nullptr;
  const float* shift = nullptr;
};

/// Of a BandReader that has any.
struct ReaderOperands {
  const float* weights = nullptr;
  const float* bias = nullptr;
};

/// Some of the output. Cells are counted through the whole batch.
struct Work {
  Source x;
  /// From a FilterPacker.
  const float* weights = nullptr;
  Span items{};
  Span channels{};
  /// `y` and the epilogue start at this cell, and at the first of `channels`.
  std::int64_t first_cell = 0;
  float* y = nullptr;
  std::int64_t y_step = 0;
  bool is_y_cached = false;
  Epilogue epilogue{};
  ReaderOperands reader{};
  std::byte* scratch = nullptr;
};

/// A *plane* is one image at one output depth. It is cut into *strips* of whole rows, and those
/// into *items*, which are numbered through the whole batch.
class Method {
 public:
  Method(const conv_plan::Plan& problem, const Activation& activation)
      : plan(problem), activation_(activation) {}
  Method(const Method&) = delete;
  virtual ~Method() = default;

  /// It is called for all work that is to run, and gives the bytes of scratch memory for that.
  virtual std::size_t prepare(Span /*items*/, std::int64_t /*channels*/) { return scratch.bytes(); }
  virtual void compute(const Work& work) const = 0;

  std::int64_t plane_items() const { return ceil_div(plane_rows, strip_rows) * strip_items; }

  const conv_plan::Plan plan;
  std::int64_t plane_rows = plan.axes[1].out;
  std::int64_t strip_rows = 1;
  std::int64_t strip_items = 1;
  /// How many rows of the microkernel an item has.
  std::int64_t item_rows = plan.axes[2].out;
  /// Fewer in a call would fetch the weights too often.
  std::int64_t enough_items = 1;
  /// Work starts at a multiple of it.
  std::int64_t channel_unit = plan.groups * plan.out_channels;
  ScratchPlan scratch;
  /// Of its tables.
  std::size_t held_bytes = 0;

 protected:
  ActivationKernel activation_;
};

/// `pieces` has the channels of each piece of a Source with a scale, and is otherwise empty.
std::unique_ptr<Method> direct_method(const conv_plan::Plan& plan, const Activation& activation,
                                      const std::vector<std::int64_t>& pieces);
std::unique_ptr<Method> depthwise_method(const conv_plan::Plan& plan, const Activation& activation);
std::unique_ptr<Method> winograd_method(const conv_plan::Plan& plan, const Activation& activation,
                                        Algorithm algorithm);
/// `is_transposed` is as in Filters.
std::unique_ptr<Method> streamed_winograd_method(const conv_plan::Plan& plan,
                                                 const Activation& activation, bool is_transposed);

}  // namespace tarn::cpu
