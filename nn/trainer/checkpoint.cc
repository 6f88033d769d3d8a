// docs/training.md describes the format.

#include "io/files.h"
#include "nn/number_text.h"
#include "nn/trainer/state.h"
#include "nn/weight_matching.h"

namespace tarn::nn {
namespace {

constexpr int format_version = 1;
constexpr std::string_view note_prefix = "note/";

/// All of a checkpoint but its tensors and notes.
struct Counts {
  std::int64_t steps = 0;
  std::int64_t batches = 0;
  std::uint64_t seed = 0;
  std::optional<double> learning_rate{};
};

const std::string& entry(const Notes& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) {
    fail("its metadata has no \"{}\"; for weights alone, use load_weights", key);
  }
  return found->second;
}

Counts read_counts(const Notes& metadata, std::string_view optimizer) {
  if (const auto& version = entry(metadata, "tarn_checkpoint");
      version != fmt::to_string(format_version)) {
    fail("its format is version {}, but this Tarn reads version {}", version, format_version);
  }
  if (entry(metadata, "optimizer") != optimizer) {
    fail("it is for the optimizer {}, not {}", entry(metadata, "optimizer"), optimizer);
  }
  Counts counts{parse_number<std::int64_t>(entry(metadata, "steps")),
                parse_number<std::int64_t>(entry(metadata, "batches")),
                parse_number<std::uint64_t>(entry(metadata, "seed"))};
  if (metadata.contains("learning_rate")) {
    counts.learning_rate = checked_rate(parse_number<double>(metadata.at("learning_rate")));
  }
  constexpr std::int64_t most_batches = std::int64_t{1} << 53;
  if (counts.steps < 0 || counts.batches < counts.steps || counts.batches > most_batches) {
    fail("it cannot have {} steps from {} batches", counts.steps, counts.batches);
  }
  return counts;
}

Notes notes_in(const Notes& metadata) {
  Notes notes;
  for (const auto& [key, text] : metadata) {
    if (key.starts_with(note_prefix)) notes[key.substr(note_prefix.size())] = text;
  }
  return notes;
}

std::int64_t from_rank_zero(ProcessGroup& group, std::int64_t number) {
  group.broadcast(std::array{Tensor::view(&number, {})});
  return number;
}

std::string from_rank_zero(ProcessGroup& group, std::string text) {
  const std::int64_t size = from_rank_zero(group, std::ssize(text));
  text.resize(static_cast<std::size_t>(size));
  group.broadcast(std::array{Tensor::view(text.data(), {{size}, DType::uint8})});
  return text;
}

Notes from_rank_zero(ProcessGroup& group, const Notes& own) {
  std::vector<std::pair<std::string, std::string>> entries(own.begin(), own.end());
  entries.resize(static_cast<std::size_t>(from_rank_zero(group, std::ssize(own))));
  Notes shared;
  for (const auto& [key, value] : entries) {
    const std::string name = from_rank_zero(group, key);
    shared[name] = from_rank_zero(group, value);
  }
  return shared;
}

}  // namespace

void Trainer::save(const std::filesystem::path& path, const Notes& notes) const {
  const State& state = *state_;
  if (state.waiting_batches > 0) {
    fail("{} of {} batches are accumulated; save after an update, or call flush() first",
         state.waiting_batches, state.options.accumulate);
  }
  if (rank() != 0) return;
  Safetensors contents = snapshot(state.parameters.with_state());
  contents.metadata = {{"tarn_checkpoint", fmt::to_string(format_version)},
                       {"optimizer", state.parameters.optimizer_name()},
                       {"steps", fmt::to_string(state.steps)},
                       {"batches", fmt::to_string(state.batches)},
                       {"seed", fmt::to_string(state.seed)}};
  if (state.chosen_rate) contents.metadata["learning_rate"] = fmt::to_string(*state.chosen_rate);
  for (const auto& [key, text] : notes) contents.metadata[std::string(note_prefix) + key] = text;
  save_safetensors(contents, path);
}

std::optional<Notes> Trainer::resume(const std::filesystem::path& path,
                                     const std::function<void(const Notes&)>& check) {
  State& state = *state_;
  std::error_code unreadable;
  bool exists = rank() == 0 && (std::filesystem::exists(path, unreadable) || unreadable);
  Safetensors contents = exists ? load_safetensors(path) : Safetensors();
  if (ranks() > 1) {
    exists = from_rank_zero(*state.options.group, exists ? 1 : 0) != 0;
    contents.metadata = from_rank_zero(*state.options.group, contents.metadata);
  }
  if (!exists) return std::nullopt;

  return with_path(path, [&] {
    const Counts counts = read_counts(contents.metadata, state.parameters.optimizer_name());
    Notes notes = notes_in(contents.metadata);
    if (check) check(notes);
    const std::vector<Symbol> variables = state.parameters.with_state();
    if (rank() == 0) assign_by_name(variables, contents, Strictness::exact);
    state.share(variables);
    state.steps = counts.steps;
    state.batches = counts.batches;
    state.seed = counts.seed;
    state.chosen_rate = counts.learning_rate;
    state.drop_waiting_batches();
    return notes;
  });
}

Notes Trainer::load(const std::filesystem::path& path) {
  std::optional<Notes> notes = resume(path);
  if (!notes) fail("{}: there is no such file", path.string());
  return *std::move(notes);
}

}  // namespace tarn::nn
