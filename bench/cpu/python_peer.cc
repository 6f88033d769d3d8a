// The other end of this conversation is bench/tarn_bench/worker.py.

#include "bench/cpu/python_peer.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/fail.h"
#include "tarn/core/cpu.h"
#include "tarn/graph/attributes.h"

namespace tarn::bench {
namespace {

using nlohmann::json;

int running_threads() {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    count += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

/// OpenMP's threads spin for some milliseconds after their last work.
void wait_until_own_threads_sleep() {
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < 10) {
    if (running_threads() == 1) return;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  fail("OpenMP's threads never sleep, which would slow the peers: unset OMP_WAIT_POLICY");
}

/// A child process that has a socket as its standard input, for requests and replies.
class Worker {
 public:
  Worker(const std::string& interpreter, const std::string& library) : library_(library) {
    const std::string threads = std::to_string(default_threads());
    // A peer that allocates its results reuses memory, on huge pages, instead of mapping it anew.
    setenv("GLIBC_TUNABLES",
           "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffff:glibc.malloc.hugetlb=1",
           1);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (child_ = fork()) < 0) {
      fail("cannot start the {} worker: {}", library, std::strerror(errno));
    }
    if (child_ == 0) {
      // A stopped worker would never notice that this program has ended.
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDIN_FILENO);
      if (chdir(TARN_BENCH_DIRECTORY) == 0) {
        execl(interpreter.c_str(), interpreter.c_str(), "-m", "tarn_bench.worker", library.c_str(),
              threads.c_str(), nullptr);
      }
      _exit(1);
    }
    close(ends[1]);
    socket_ = ends[0];
  }
  Worker(const Worker&) = delete;
  ~Worker() {
    close(socket_);
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  void set_running(bool running) const { kill(child_, running ? SIGCONT : SIGSTOP); }

  /// A message is its length, that much JSON, and then the bytes of any tensors.
  json ask(const json& request, std::span<const Tensor> sent = {},
           std::span<const Tensor> received = {}) const {
    std::string text = request.dump();
    std::uint64_t length = text.size();
    send_bytes(&length, sizeof length);
    send_bytes(text.data(), length);
    for (const Tensor& tensor : sent) send_bytes(tensor.raw_data(), tensor.bytes());

    receive_bytes(&length, sizeof length);
    text.resize(length);
    receive_bytes(text.data(), length);
    for (const Tensor& tensor : received) receive_bytes(tensor.raw_data(), tensor.bytes());
    return json::parse(text);
  }

  /// Lets the process run just for this request.
  json ask_between_turns(const json& request, std::span<const Tensor> sent = {},
                         std::span<const Tensor> received = {}) const {
    set_running(true);
    json reply = ask(request, sent, received);
    set_running(false);
    return reply;
  }

 private:
  template <class Move>
  void move_bytes(std::size_t size, const Move& move) const {
    for (std::size_t done = 0; done < size;) {
      const ssize_t moved = move(done);
      if (moved <= 0) fail("the {} worker has ended", library_);
      done += static_cast<std::size_t>(moved);
    }
  }
  void send_bytes(const void* data, std::size_t size) const {
    move_bytes(size, [&](std::size_t done) {
      return send(socket_, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL);
    });
  }
  void receive_bytes(void* data, std::size_t size) const {
    move_bytes(size, [&](std::size_t done) {
      return recv(socket_, static_cast<char*>(data) + done, size - done, MSG_WAITALL);
    });
  }

  std::string library_;
  pid_t child_ = 0;
  int socket_ = -1;
};

json json_of(const Pooling& pooling) {
  const PlainPooling plain(pooling);
  return {{"kind", "pooling"},
          {"op", TextCodec<PoolType>::print(pooling.options.type)},
          {"channels_last", pooling.channels != Channels::first},
          {"input", plain.input},
          {"output", plain.output},
          {"kernel", plain.kernel},
          {"stride", plain.stride},
          {"dilation", plain.dilation},
          {"pad_begin", plain.pad_begin},
          {"pad_end", plain.pad_end},
          {"overhang", plain.overhang},
          {"adaptive", plain.adaptive},
          {"count_include_pad", pooling.options.count_include_pad},
          {"p", pooling.options.p}};
}

json json_of(const Reduce& reduction) {
  return {{"kind", "reduce"},
          {"op", reduction.op},
          {"shape", reduction.shape},
          {"axes", reduction.axes}};
}

json json_of(const Broadcast& broadcast) {
  return {{"kind", "broadcast"},
          {"op", broadcast.op},
          {"lhs", broadcast.lhs},
          {"rhs", broadcast.rhs},
          {"result", result_shape(broadcast)}};
}

json json_of(const Task& task) {
  return {{"operation", std::visit([](const auto& op) { return json_of(op); }, task.operation)},
          {"direction", to_string(task.pass)},
          {"dtype", to_string(task.dtype)},
          {"differentiated", differentiated_operands(task.operation)}};
}

Contender contender_for(const std::shared_ptr<const Worker>& worker, const std::string& library,
                        const std::string& configuration, const Workload& workload) {
  return {library, configuration,
          [=](std::int64_t calls) {
            return worker->ask({{"do", "time"}, {"configuration", configuration}, {"calls", calls}})
                .get<double>();
          },
          [=, types = workload.result_types] {
            std::vector<Tensor> results;
            std::vector<std::size_t> bytes;
            for (const TensorType& type : types) {
              bytes.push_back(results.emplace_back(Tensor::empty(type)).bytes());
            }
            worker->ask_between_turns(
                {{"do", "results"}, {"configuration", configuration}, {"bytes", bytes}}, {},
                results);
            return results;
          },
          [=](bool running) {
            if (running) wait_until_own_threads_sleep();
            worker->set_running(running);
          }};
}

}  // namespace

Peer python_peer(const std::string& interpreter, const std::string& library) {
  const auto worker = std::make_shared<const Worker>(interpreter, library);
  const json greeting = worker->ask_between_turns({{"do", "greet"}});
  const std::string name = greeting.at("name");
  const auto prepare = [=](const Workload& workload) {
    std::vector<Contender> contenders;
    if (!worker->ask_between_turns({{"do", "prepare"}, {"task", json_of(workload.task)}})) {
      return contenders;
    }
    std::vector<Tensor> data = workload.operands;
    if (workload.dy.defined()) data.push_back(workload.dy);
    for (const std::string configuration : worker->ask_between_turns({{"do", "read"}}, data)) {
      contenders.push_back(contender_for(worker, name, configuration, workload));
    }
    return contenders;
  };
  return {name + " " + greeting.at("version").get<std::string>(), prepare};
}

}  // namespace tarn::bench
