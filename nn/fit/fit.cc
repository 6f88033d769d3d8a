#include "tarn/nn/fit.h"

#include <unistd.h>

#include <chrono>
#include <utility>

#include "io/files.h"
#include "nn/batch_tensors.h"
#include "nn/fit/history.h"
#include "nn/fit/progress.h"

namespace tarn::nn {
namespace {

Progress style_for(const Trainer& trainer, Progress wanted) {
  if (trainer.rank() != 0) return Progress::none;
  if (wanted != Progress::automatic) return wanted;
  // mpirun gives a rank a terminal even when its own output goes to a file.
  return trainer.ranks() == 1 && isatty(STDOUT_FILENO) != 0 ? Progress::bar : Progress::lines;
}

class Loop {
 public:
  Loop(Trainer& trainer, const Dataset& data, const FitOptions& options)
      : trainer_(trainer),
        data_(data),
        options_(options),
        steps_per_epoch_(
            batches(data, options.batch_size, {.shuffle = false, .drop_last = options.drop_last})
                .steps()),
        display_(style_for(trainer, options.progress), options.epochs, steps_per_epoch_) {}

  std::vector<EpochRecord> run() {
    // Both files are tried at once, so that a bad path does not cost an epoch.
    if (!options_.checkpoint.empty()) open_checkpoint();
    write_log();
    while (std::ssize(history_.finished) < options_.epochs) {
      train_epoch();
      if (options_.validation) {
        history_.current.validation = trainer_.evaluate(*options_.validation, options_.batch_size);
      }
      history_.finished.push_back(std::exchange(history_.current, {}));
      history_.step = 0;
      save();
      write_log();
      display_.after_epoch(history_);
    }
    return history_.finished;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void train_epoch() {
    EpochRecord& record = history_.current;
    if (history_.step == 0) record.learning_rate = trainer_.learning_rate();
    const BatchOptions order{.seed = options_.seed,
                             .epoch = std::ssize(history_.finished),
                             .first_step = history_.step,
                             .drop_last = options_.drop_last,
                             .rank = trainer_.rank(),
                             .ranks = trainer_.ranks(),
                             .workers = options_.workers};
    Clock::time_point last = Clock::now();
    for (const Batch& batch : batches(data_, options_.batch_size, order)) {
      const std::int64_t updates = trainer_.steps();
      const Metrics metrics = trainer_.step(tensors_of(batch));
      if (++history_.step == steps_per_epoch_) trainer_.flush();
      record.training += metrics;
      const Clock::time_point start = std::exchange(last, Clock::now());
      record.seconds += std::chrono::duration<double>(last - start).count();
      display_.after_step(history_);
      if (options_.on_step) options_.on_step(metrics);
      const std::int64_t period = options_.checkpoint_every;
      if (period > 0 && trainer_.steps() > updates && trainer_.steps() % period == 0) save();
    }
  }

  /// What gives a position in the data its meaning.
  std::string data_order() const {
    return fmt::format("{} samples in batches of {} with seed {}", data_.size(),
                       options_.batch_size, options_.seed);
  }

  void open_checkpoint() {
    if (trainer_.rank() == 0) {
      with_path(options_.checkpoint,
                [&] { const OutputFile never_committed(options_.checkpoint); });
    }
    const auto read_history = [&](Notes notes) {
      history_ = History::from_notes(notes);
      const std::string& order = notes["fit/order"];
      if (history_.step != 0 && order != data_order()) {
        fail("it stopped inside an epoch of {}, but this run has {}", order, data_order());
      }
    };
    if (trainer_.resume(options_.checkpoint, read_history)) display_.after_resume(history_);
  }

  void save() const {
    if (options_.checkpoint.empty()) return;
    Notes notes = history_.to_notes();
    notes["fit/order"] = data_order();
    trainer_.save(options_.checkpoint, notes);
  }

  void write_log() const {
    if (!options_.log.empty() && trainer_.rank() == 0) history_.write_csv(options_.log);
  }

  Trainer& trainer_;
  const Dataset& data_;
  const FitOptions& options_;
  std::int64_t steps_per_epoch_;
  ProgressDisplay display_;
  History history_;
};

}  // namespace

std::vector<EpochRecord> fit(Trainer& trainer, const Dataset& data, const FitOptions& options) {
  if (options.epochs < 0) fail("fit cannot run {} epochs", options.epochs);
  if (options.batch_size <= 0) fail("batch_size must be positive, but is {}", options.batch_size);
  if (data.size() == 0) fail("there is no data to fit");
  if (options.drop_last && data.size() < options.batch_size) {
    fail("drop_last leaves no batch of {} from {} samples", options.batch_size, data.size());
  }
  if (options.validation && options.validation->size() == 0) fail("the validation set is empty");
  if (options.checkpoint_every != 0 &&
      (options.checkpoint_every < 0 || options.checkpoint.empty())) {
    fail("checkpoint_every must be positive, and needs a checkpoint's path");
  }
  return Loop(trainer, data, options).run();
}

}  // namespace tarn::nn
