#include "nn/fit/history.h"

#include <sstream>

#include "io/files.h"
#include "nn/number_text.h"

namespace tarn::nn {
namespace {

// A record is a list of words, with this one for what is absent.
constexpr std::string_view absent = "-";

std::string to_words(const std::optional<Metrics>& metrics) {
  if (!metrics) return std::string(absent);
  return fmt::format("{} {} {} {} {}", metrics->samples, metrics->weight, metrics->labels,
                     metrics->loss,
                     metrics->accuracy ? fmt::to_string(*metrics->accuracy) : absent);
}

std::string to_words(const EpochRecord& record) {
  return fmt::format("{} {} {} {}", record.learning_rate, record.seconds, to_words(record.training),
                     to_words(record.validation));
}

class WordReader {
 public:
  explicit WordReader(const std::string& text) : words_(text) {}

  EpochRecord record() {
    EpochRecord read;
    read.learning_rate = parse_number<double>(next());
    read.seconds = parse_number<double>(next());
    read.training = metrics().value_or(Metrics());
    read.validation = metrics();
    return read;
  }

 private:
  std::optional<Metrics> metrics() {
    const std::string samples = next();
    if (samples == absent) return std::nullopt;
    Metrics read{.samples = parse_number<std::int64_t>(samples)};
    read.weight = parse_number<double>(next());
    read.labels = parse_number<double>(next());
    read.loss = parse_number<double>(next());
    if (const std::string word = next(); word != absent) read.accuracy = parse_number<double>(word);
    return read;
  }

  std::string next() {
    std::string word;
    words_ >> word;
    return word;
  }

  std::istringstream words_;
};

std::string epoch_key(std::size_t index) { return fmt::format("fit/epoch/{}", index + 1); }

std::string csv_cells(const std::optional<Metrics>& metrics) {
  if (!metrics) return ",";
  return fmt::format("{:.6g},{}", metrics->loss,
                     metrics->accuracy ? fmt::format("{:.6g}", *metrics->accuracy) : "");
}

}  // namespace

Notes History::to_notes() const {
  Notes notes{{"fit/current", to_words(current)}, {"fit/step", fmt::to_string(step)}};
  for (std::size_t i = 0; i < finished.size(); ++i) notes[epoch_key(i)] = to_words(finished[i]);
  return notes;
}

History History::from_notes(const Notes& notes) {
  if (!notes.contains("fit/current") || !notes.contains("fit/step")) fail("fit did not write it");
  History history{.current = WordReader(notes.at("fit/current")).record(),
                  .step = parse_number<std::int64_t>(notes.at("fit/step"))};
  for (std::size_t i = 0; notes.contains(epoch_key(i)); ++i) {
    history.finished.push_back(WordReader(notes.at(epoch_key(i))).record());
  }
  return history;
}

void History::write_csv(const std::filesystem::path& path) const {
  std::string text =
      "epoch,loss,accuracy,validation_loss,validation_accuracy,learning_rate,seconds\n";
  for (std::size_t i = 0; i < finished.size(); ++i) {
    const EpochRecord& record = finished[i];
    text += fmt::format("{},{},{},{:.6g},{:.3f}\n", i + 1, csv_cells(record.training),
                        csv_cells(record.validation), record.learning_rate, record.seconds);
  }
  with_path(path, [&] { write_file(path, text); });
}

}  // namespace tarn::nn
