#include "tests/pooling/problem.h"

#include <cmath>

#include "core/fail.h"
#include "tarn/ops/registry.h"
#include "tests/pooling/pooling_oracle.h"

namespace tarn::test {
namespace {

/// The shapes that kernels tell apart.
enum class Family : std::uint8_t {
  small,
  lanes,
  small_squares,
  wide_kernel,
  tiny_planes,
  large_planes,
  long_rows,
  over_255_taps,
  over_65535_taps,
  empty,
};
constexpr std::array family_weights{76.0, 64.0, 56.0, 18.0, 14.0, 5.0, 4.0, 8.0, 2.0, 6.0};

class Generator {
 public:
  Generator(PoolType type, std::uint64_t seed)
      : random_(seed * 4 + static_cast<std::uint64_t>(type)), type_(type), seed_(seed) {}

  Family any_family() {
    return static_cast<Family>(
        std::discrete_distribution(family_weights.begin(), family_weights.end())(random_));
  }

  Problem problem(Family family) {
    Problem problem{.options = {.type = type_}, .seed = seed_};
    choose_shape(family, problem);
    choose_windows(family, problem.size, problem.options);
    choose_values(problem);
    choose_layout(problem);
    return problem;
  }

 private:
  std::int64_t between(std::int64_t least, std::int64_t most) { return draw(random_, least, most); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::int64_t one_of(std::initializer_list<std::int64_t> choices) {
    return pick(random_, choices);
  }
  Dims list(int rank, std::int64_t least, std::int64_t most) {
    Dims values;
    while (values.size() < rank) values.push_back(between(least, most));
    return values;
  }
  /// The same along every axis, as most networks have it, or not.
  Dims often_even_list(int rank, std::int64_t least, std::int64_t most) {
    return one_in(3) ? list(rank, least, most) : Dims::filled(rank, between(least, most));
  }
  /// Below, at or above a multiple of some vector's lanes.
  std::int64_t near_lanes() {
    if (one_in(4)) return between(1, 150);
    return one_of({4, 8, 16, 32, 64}) * one_of({1, 1, 1, 2, 3, 4}) + one_of({-1, 0, 0, 1, 3});
  }

  void choose_shape(Family family, Problem& problem) {
    const int rank = static_cast<int>(one_of({1, 2, 2, 2, 3}));
    const auto by_rank = [&](std::initializer_list<std::int64_t> values) {
      return std::data(values)[rank - 1];
    };
    Dims& size = problem.size;
    problem.batch = one_of({1, 1, 2, 3});
    problem.channels = one_in(4) ? near_lanes() : between(1, 9);
    switch (family) {
      case Family::small: size = list(rank, 1, by_rank({20, 12, 7})); break;
      case Family::lanes:
        size = list(rank, 1, by_rank({1, 18, 6}));
        (one_in(3) ? problem.channels : size.back()) = near_lanes();
        if (size.back() == 1) size.back() = between(2, 30);
        break;
      case Family::small_squares:
        size = {between(3, 40), one_in(3) ? near_lanes() : between(3, 40)};
        if (rank == 3) size = {between(1, 5), between(3, 12), between(3, 36)};
        if (one_in(2)) problem.channels = one_of({1, 2, 3, 7, 15, 16, 16, 17, 33});
        break;
      case Family::wide_kernel: size = often_even_list(rank, 5, by_rank({300, 44, 13})); break;
      case Family::tiny_planes:
        size = often_even_list(rank, 1, by_rank({16, 8, 4}));
        problem.batch = between(1, 20);
        problem.channels = near_lanes();
        break;
      case Family::large_planes:
        size = list(rank, by_rank({2000, 100, 20}), by_rank({9000, 310, 44}));
        problem.channels = between(1, 4);
        break;
      case Family::long_rows:
        size = list(rank, 1, 2);
        size.back() = between(10'000, 70'000);
        problem.channels = between(1, 3);
        break;
      case Family::over_255_taps:
        size = list(rank, by_rank({256, 16, 7}), by_rank({700, 30, 10}));
        break;
      case Family::over_65535_taps:
        size = list(rank, by_rank({66'000, 260, 41}), by_rank({90'000, 300, 45}));
        problem.channels = between(1, 3);
        break;
      case Family::empty:
        size = list(rank, 1, 5);
        (one_in(2)   ? size[static_cast<int>(between(0, rank - 1))]
         : one_in(2) ? problem.batch
                     : problem.channels) = 0;
    }
  }

  void choose_windows(Family family, const Dims& size, PoolOptions& options) {
    const int rank = size.size();
    const bool is_huge = family == Family::over_255_taps || family == Family::over_65535_taps;
    if (family == Family::small_squares) {
      options.kernel = Dims::filled(rank, one_of({2, 2, 3, 3, 3, 4, 5, 5, 6, 7}));
      options.stride = Dims::filled(rank, between(1, 2));
      const std::int64_t most_pad = options.kernel.back() - 1;
      options.pad_begin = often_even_list(rank, 0, most_pad);
      options.pad_end = often_even_list(rank, 0, most_pad);
      if (rank == 3 && one_in(2))
        options.kernel[0] = between(1, 3), options.stride[0] = between(1, 3);
      if (one_in(3)) choose_convention(options);
    } else if (one_in(is_huge || family == Family::tiny_planes ? 4 : 16)) {
      options.global = true;
    } else if (!is_huge && one_in(10)) {
      for (const std::int64_t in : size) {
        options.output_size.push_back(between(1, one_in(2) ? 8 : in + in / 2 + 3));
      }
    } else if (is_huge) {
      for (const std::int64_t in : size) options.kernel.push_back(in - between(0, in / 16 + 1));
      for (const std::int64_t in : size) options.stride.push_back(between(in / 64 + 1, in / 8 + 2));
      options.pad = list(rank, 0, 2);
    } else {
      const std::int64_t widest = family == Family::wide_kernel ? (rank < 3 ? 31 : 9) : 5;
      options.kernel = often_even_list(rank, 1, one_in(2) && widest == 5 ? 3 : widest);
      one_in(family == Family::small ? 2 : 4) ? slide_freely(options) : slide_as_usual(options);
    }
  }

  /// What networks do: windows that keep the size, that tile, or that overlap with a small stride.
  void slide_as_usual(PoolOptions& options) {
    const int rank = options.kernel.size();
    const std::int64_t style = between(0, 2);
    if (style == 1) options.stride = options.kernel;
    if (style == 2) options.stride = Dims::filled(rank, one_of({1, 2, 2, 2, 3, 4}));
    if (style == 0 || (style == 2 && one_in(2))) {
      for (const std::int64_t kernel : options.kernel) {
        options.pad_begin.push_back((kernel - 1) / 2);
        options.pad_end.push_back(kernel / 2);
      }
    }
    if (one_in(4)) choose_convention(options);
  }

  void slide_freely(PoolOptions& options) {
    const int rank = options.kernel.size();
    if (!one_in(5)) options.stride = list(rank, 1, one_in(4) ? 9 : 4);
    if (one_in(2)) options.dilation = list(rank, 1, one_in(4) ? 7 : 3);
    const std::int64_t most_pad = one_in(4) ? 9 : 3;
    if (one_in(3)) {
      options.pad = list(rank, 0, most_pad);
    } else {
      if (!one_in(5)) options.pad_begin = list(rank, 0, most_pad);
      if (!one_in(5)) options.pad_end = list(rank, -most_pad / 2 - 1, most_pad);
    }
    choose_convention(options);
  }

  void choose_convention(PoolOptions& options) {
    options.convention = static_cast<PoolConvention>(between(0, 5));
    if (options.convention >= PoolConvention::same_upper) {
      options.pad = options.pad_begin = options.pad_end = {};
    }
  }

  void choose_values(Problem& problem) {
    PoolOptions& options = problem.options;
    const bool takes_integers = type_ == PoolType::max || type_ == PoolType::avg;
    if (!one_in(3)) problem.dtype = pooled_dtypes[between(0, takes_integers ? 5 : 3)];
    problem.request = one_in(4) ? Request::add : one_in(20) ? Request::null : Request::write;
    problem.data =
        pick(random_, std::array{Data::smooth, Data::smooth, Data::negative, Data::ties, Data::ties,
                                 Data::rising, Data::special, Data::special});
    options.count_include_pad = one_in(2);
    options.column_major_indices = type_ == PoolType::max && one_in(4);
    if (type_ == PoolType::avg && one_in(6))
      options.divisor_override = one_of({1, 2, 6, 7, 50, -4});
    if (type_ != PoolType::lp) return;
    options.lp_signed = one_in(4);
    options.p = static_cast<double>(one_of({1, 2, 2, 3}));
    if (!options.lp_signed && one_in(2)) options.p = static_cast<double>(between(101, 750)) / 100;
  }

  void choose_layout(Problem& problem) {
    const int rank = problem.size.size();
    problem.layout = random_layout(random_, rank);
    if (problem.layout.ends_with("16n16c") && one_in(2)) problem.batch = between(15, 18);
    const Layout layout(problem.layout);
    // Only a tensor can record that it has a tail.
    problem.tagged = layout.is_blocked() || one_in(2);
    const bool is_implied = problem.tagged || layout == Layout::channels_first(rank);
    if (!is_implied || one_in(3)) problem.options.layout = layout;
  }

  Random random_;
  PoolType type_;
  std::uint64_t seed_;
};

bool is_in_scope(const Problem& problem, Family family, Scope scope) {
  const Dims output_size = expected_output_size(problem.options, problem.size);
  if (std::ranges::min(output_size) < 1) return scope == Scope::any && problem.seed % 8 == 0;

  const Dims& larger = output_size.product() > problem.size.product() ? output_size : problem.size;
  const std::int64_t elements =
      Layout(problem.layout)
          .memory_shape(with_planes(problem.batch, problem.channels, larger))
          .product();
  const std::int64_t taps = output_size.product() * problem.options.kernel.product();
  if (scope == Scope::tiny) return elements > 0 && elements <= 100;
  const bool is_large = scope == Scope::large || family == Family::large_planes ||
                        family == Family::long_rows || family == Family::over_65535_taps;
  if (scope == Scope::large && elements * size_of(problem.dtype) < 150'000) return false;
  return elements <= (is_large ? 400'000 : 70'000) && taps <= (is_large ? 1'000'000 : 300'000) &&
         elements * taps <= larger.product() * 8'000'000;
}

double random_integer(Random& random, Data data, DType dtype) {
  const std::int64_t above_lowest = data == Data::special
                                        ? pick(random, std::array{0, 0, 0, 1, 254, 255})
                                    : data == Data::ties     ? draw(random, 126, 130)
                                    : data == Data::negative ? draw(random, 0, 100)
                                                             : draw(random, 0, 255);
  return lowest_value(dtype) + static_cast<double>(above_lowest);
}

double random_real(Random& random, Data data) {
  if (data == Data::ties || data == Data::special) {
    return pick(random, std::array{-2.0, -1.0, -0.0, 0.0, 1.0, 2.0});
  }
  const double size = std::uniform_real_distribution(1.0 / 64, 4.0)(random);
  return data == Data::negative || random() % 2 == 0 ? -size : size;
}

}  // namespace

std::string describe(const Problem& problem) {
  std::string text =
      fmt::format("TARN_TEST_SEED={}: {} {} {}{} request={} data={}", problem.seed, problem.dtype,
                  problem.shape(), problem.tagged ? "" : "untagged ", problem.layout,
                  std::array{"write", "add", "null"}[static_cast<int>(problem.request)],
                  std::array{"smooth", "negative", "ties", "rising",
                             "special"}[static_cast<int>(problem.data)]);
  for (const auto& [name, value] : default_registry().at("Pooling").print(problem.options)) {
    text += fmt::format(" {}={}", name, value);
  }
  return text;
}

Problem random_problem(PoolType type, std::uint64_t seed, Scope scope) {
  Generator generator(type, seed);
  Family family = generator.any_family();
  while (true) {
    // Keeping the family keeps its share, however often its problems are too large.
    if (scope != Scope::any) family = generator.any_family();
    Problem problem = generator.problem(family);
    if (is_in_scope(problem, family, scope)) return problem;
  }
}

Plane random_plane(Random& random, std::size_t cells, Data data, DType dtype, std::int64_t rarity) {
  const bool is_real = is_floating(dtype);
  const bool is_mostly_minus_infinity = draw(random, 0, 4) == 0;
  Plane plane(cells);
  for (std::size_t i = 0; i < cells; ++i) {
    double value = is_real ? random_real(random, data) : random_integer(random, data, dtype);
    if (data == Data::rising) {
      const double part = static_cast<double>(i) / static_cast<double>(cells);
      value = is_real ? 1 + 2 * part + value / 0x1p20 : lowest_value(dtype) + 255 * part;
    } else if (data == Data::special && is_real) {
      if (draw(random, 1, rarity) == 1) {
        value = pick(random, std::array<double, 4>{NAN, -NAN, INFINITY, -INFINITY});
      } else if (is_mostly_minus_infinity) {
        value = -INFINITY;
      }
    }
    plane[i] = rounded(value, dtype);
  }
  return plane;
}

}  // namespace tarn::test
