#pragma once

#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <cstddef>
#include <memory>

namespace stand_in {

/// A stack on which code can be suspended. It is started with setcontext, but switched with the
/// compiler's own setjmp, because swapcontext makes a system call and is fifty times as slow.
class Fiber {
 public:
  /// Stands for the stack of the calling thread.
  Fiber() = default;

  /// Runs `entry` at the first switch to it. That must call `arrive` first, and never return.
  explicit Fiber(void (*entry)())
      : stack_(std::make_unique_for_overwrite<std::byte[]>(stack_bytes)),
        start_(std::make_unique<ucontext_t>()),
        bottom_(stack_.get()),
        size_(stack_bytes) {
    getcontext(start_.get());
    start_->uc_stack = {.ss_sp = stack_.get(), .ss_flags = 0, .ss_size = stack_bytes};
    makecontext(start_.get(), entry, 0);
  }

  /// Suspends this fiber, which is running, until something switches back to it.
  [[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Fiber& next) {
    previous = this;
    is_suspended_ = true;
    if (__builtin_setjmp(resume_point_) == 0) jump(next);
    arrive();
  }

  /// Tells AddressSanitizer that this fiber runs now.
  void arrive() {
#ifdef TARN_ADDRESS_SANITIZER
    __sanitizer_finish_switch_fiber(fake_stack_, &previous->bottom_, &previous->size_);
#endif
  }

 private:
  static constexpr std::size_t stack_bytes = std::size_t{128} << 10;
  static inline Fiber* previous = nullptr;

  [[gnu::noinline, gnu::no_sanitize_address]] void jump(Fiber& next) {
#ifdef TARN_ADDRESS_SANITIZER
    __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
#endif
    if (!next.is_suspended_) setcontext(next.start_.get());
    __builtin_longjmp(next.resume_point_, 1);
  }

  std::unique_ptr<std::byte[]> stack_;
  std::unique_ptr<ucontext_t> start_;
  void* resume_point_[5] = {};
  bool is_suspended_ = false;
  // For AddressSanitizer.
  [[maybe_unused]] const void* bottom_ = nullptr;
  [[maybe_unused]] std::size_t size_ = 0;
  [[maybe_unused]] void* fake_stack_ = nullptr;
};

}  // namespace stand_in
