// Every function that writes files, when it cannot.

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <map>

#include "io/files.h"
#include "tarn/io/image.h"
#include "tarn/io/npy.h"
#include "tarn/io/onnx.h"
#include "tarn/io/safetensors.h"
#include "tarn/nn/fit.h"
#include "tarn/nn/layers.h"
#include "tarn/nn/weights.h"
#include "tests/support/expect_error.h"
#include "tests/support/folder.h"

namespace tarn::test {
namespace {

/// While it lives, no file can grow past this size.
class FullDisk {
 public:
  explicit FullDisk(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit small{bytes, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit usual_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

/// While it lives, permissions hold even if the tests run as root.
class OrdinaryUser {
 public:
  OrdinaryUser() { EXPECT_EQ(seteuid(usual_ == 0 ? nobody : usual_), 0); }
  ~OrdinaryUser() { EXPECT_EQ(seteuid(usual_), 0); }

 private:
  static constexpr uid_t nobody = 65534;
  uid_t usual_ = geteuid();
};

class Writers : public WithFolder {
 protected:
  using Perms = std::filesystem::perms;
  using Contents = std::map<std::string, std::string>;

  Contents contents() const {
    Contents files;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      files[entry.path().filename()] = read(entry.path());
    }
    return files;
  }

  /// `write` must fail while an `Obstacle` lives, and leave the folder as it was.
  template <class Obstacle, class... Arguments>
  void expect_no_change(const std::function<void()>& write, Arguments... arguments) const {
    const Contents before = contents();
    const auto hindered = [&] {
      const Obstacle obstacle(arguments...);
      write();
    };
    EXPECT_THAT(hindered, FailsWith(path.string(), "cannot write"));
    EXPECT_EQ(contents(), before);
  }

  const std::filesystem::path path = folder / "a";
  const Symbol x = input("x", {"batch", 20});
  // Its weights are enough for external data, and so few that they wait in the C library's buffer.
  const Model model{{x}, {nn::dense(x, "fc", 20)}};
  const Tensor batch = Tensor::zeros({2, 20}, DType::float32);
  nn::Trainer trainer{model, nn::mse, nn::Adam{}};
  const std::map<std::string, std::function<void()>> writers{
      {"npy", [this] { save_npy(Tensor::zeros({100'000}, DType::uint8), path); }},
      {"safetensors", [this] { nn::save_weights(model, path); }},
      {"png", [this] { save_png(Tensor::zeros({8, 8}, DType::uint8), path); }},
      {"onnx", [this] { save_onnx(model, path); }},
      {"onnx with data", [this] { save_onnx(model, path, {.external_data = true}); }},
      {"checkpoint", [this] { trainer.save(path); }},
      {"log", [this] { nn::fit(trainer, nn::Dataset(batch, batch), {.epochs = 0, .log = path}); }}};
};

TEST_F(Writers, AFullDiskLeavesTheOldFiles) {
  for (const auto& [name, save] : writers) {
    SCOPED_TRACE(name);
    std::filesystem::remove(folder / "a.data");
    save();
    std::size_t largest = 0;
    for (const auto& [file, bytes] : contents()) largest = std::max(largest, bytes.size());
    EXPECT_EQ(contents().size(), name == "onnx with data" ? 2 : 1);
    write("a", "old");
    write("a.data", "old data");
    for (const std::size_t room : {std::size_t{0}, largest / 2, largest - 1}) {
      expect_no_change<FullDisk>(save, room);
    }
  }
  EXPECT_GT(trainer.step(batch, batch).loss, 0);
}

TEST_F(Writers, AProtectedFileOrFolderStaysAsItIs) {
  const Perms no_writing = ~(Perms::owner_write | Perms::group_write | Perms::others_write);
  write("a", "old");
  for (const bool protects_file : {true, false}) {
    std::filesystem::permissions(path, protects_file ? Perms::all & no_writing : Perms::all);
    std::filesystem::permissions(folder, protects_file ? Perms::all : Perms::all & no_writing);
    for (const auto& [name, save] : writers) {
      SCOPED_TRACE(name);
      expect_no_change<OrdinaryUser>(save);
    }
  }
  std::filesystem::permissions(folder, Perms::owner_all);
}

TEST_F(Writers, RefuseAFolderAndAMissingOne) {
  write("a/keep", "");
  for (const auto& [name, save] : writers) EXPECT_THAT(save, FailsWith("not a regular")) << name;
  EXPECT_THAT([&] { save_npy(batch, folder / "no/a.npy"); }, FailsWith("no/a.npy"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(Writers, ChangeNothingBeforeTheCommitAndKeepPermissions) {
  const Perms is_private = Perms::owner_read | Perms::owner_write;
  std::filesystem::permissions(write("a", "old"), is_private);
  {
    OutputFile abandoned(path);
    abandoned.write(std::as_bytes(std::span("new")));
    abandoned.finish();
  }
  EXPECT_EQ(contents(), (Contents{{"a", "old"}}));
  save_npy(batch, path);
  EXPECT_EQ(load_npy(path).type(), batch.type());
  EXPECT_EQ(std::filesystem::status(path).permissions(), is_private);
}

}  // namespace
}  // namespace tarn::test
