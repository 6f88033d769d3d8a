#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/fail.h"
#include "runtime/mpi/nccl.h"
#include "tarn/runtime/mpi.h"

// MPI's default error handler ends the job, so no call here returns an error.

namespace tarn::mpi {
namespace {

enum class Call : std::uint8_t { leave, sum, broadcast };

/// A number that tells one call from another. It is 0 for leaving, and otherwise positive.
std::int64_t signature_of(Call call, std::span<const Tensor> tensors) {
  auto hash = static_cast<std::uint64_t>(call);
  for (const Tensor& tensor : tensors) {
    for (const auto part :
         {tensor.size(), std::int64_t(tensor.dtype()), std::int64_t(tensor.device().kind)}) {
      hash = hash * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(part);
    }
  }
  return call == Call::leave ? 0 : static_cast<std::int64_t>(hash % (std::uint64_t{1} << 62)) + 1;
}

class World final : public ProcessGroup {
 public:
  World() {
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (is_started == 0) {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
      std::atexit(finalize);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
    // MPI_Finalize, whoever calls it, first deletes the attributes of MPI_COMM_SELF.
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void sum(std::span<const Tensor> tensors) override {
    for (const Tensor& tensor : tensors) {
      if (tensor.dtype() != DType::float32 && tensor.dtype() != DType::float64) {
        fail("a sum over processes takes float32 or float64, not {}", tensor.dtype());
      }
    }
    meet(Call::sum, tensors);
    if (sum_with_nccl(*this, tensors)) return;
    for (const Tensor& tensor : tensors) {
      const bool is_double = tensor.dtype() == DType::float64;
      on_host(tensor, [&](void* data, int bytes) {
        MPI_Allreduce(MPI_IN_PLACE, data, bytes / (is_double ? 8 : 4),
                      is_double ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, communicator_);
      });
    }
  }

  void broadcast(std::span<const Tensor> tensors) override {
    meet(Call::broadcast, tensors);
    for (const Tensor& tensor : tensors) {
      on_host(tensor,
              [&](void* data, int bytes) { MPI_Bcast(data, bytes, MPI_BYTE, 0, communicator_); });
    }
  }

 private:
  static void finalize() {
    int is_done = 0;
    MPI_Finalized(&is_done);
    if (is_done == 0) MPI_Finalize();
  }

  static int leave(MPI_Comm, int, void* self, void*) {
    World& world = *static_cast<World*>(self);
    if (!world.is_broken_ && world.compare(0) == Outcome::same) return MPI_SUCCESS;
    std::fprintf(stderr, "tarn: rank %d is out of step with the others, and ends the job\n",
                 world.rank_);
    std::fflush(nullptr);
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }

  /// Calls `transfer(data, bytes)` on pieces that MPI's `int` can count.
  template <class Transfer>
  static void on_host(const Tensor& tensor, const Transfer& transfer) {
    constexpr std::size_t most_bytes = std::size_t{1} << 30;
    const Tensor host = tensor.to(Device::cpu());
    for (std::size_t done = 0; done < host.bytes(); done += most_bytes) {
      transfer(static_cast<std::byte*>(host.raw_data()) + done,
               static_cast<int>(std::min(most_bytes, host.bytes() - done)));
    }
    if (!tensor.device().is_cpu()) tensor.copy_from(host);
  }

  enum class Outcome : std::uint8_t { same, one_has_left, different };

  Outcome compare(std::int64_t signature) const {
    std::array extremes{signature, -signature};
    MPI_Allreduce(MPI_IN_PLACE, extremes.data(), 2, MPI_INT64_T, MPI_MIN, communicator_);
    if (extremes[0] == -extremes[1]) return Outcome::same;
    return extremes[0] == 0 ? Outcome::one_has_left : Outcome::different;
  }

  /// Every call starts here, and so does leaving. So no rank waits for one that has gone.
  void meet(Call call, std::span<const Tensor> tensors) {
    if (is_broken_) fail("the ranks are out of step");
    const Outcome outcome = compare(signature_of(call, tensors));
    is_broken_ = outcome != Outcome::same;
    if (outcome == Outcome::one_has_left) fail("another rank has exited");
    if (is_broken_) fail("the ranks made different calls; do they have one model and one loop?");
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  bool is_broken_ = false;
};

}  // namespace

std::shared_ptr<ProcessGroup> world() {
  // Never destroyed, because MPI_Finalize calls on it.
  static const auto* const group = new std::shared_ptr<ProcessGroup>(std::make_shared<World>());
  return *group;
}

}  // namespace tarn::mpi
