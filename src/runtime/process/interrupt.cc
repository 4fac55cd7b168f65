#include "runtime/process/interrupt.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <csignal>

#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

constexpr std::chrono::milliseconds kLookInterval{20};

std::atomic<int> count = 0;
sem_t arrived;
pid_t watching_process = 0;  // A forked child has the handler, but not the thread.
struct sigaction next_action;

void on_interrupt(int signal, siginfo_t* info, void* context) {
  if (getpid() == watching_process) {
    ++count;
    sem_post(&arrived);
  }
  if (next_action.sa_flags & SA_SIGINFO) return next_action.sa_sigaction(signal, info, context);
  next_action.sa_handler(signal);
}

[[noreturn]] void watch() {
  pthread_setname_np(pthread_self(), "kermes-ctrl-c");
  while (true) {
    sem_wait(&arrived);
    while (!Stream::settle_all_interrupts()) std::this_thread::sleep_for(kLookInterval);
  }
}

}  // namespace

void watch_for_interrupts() {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if (watching_process == 0) {
    sem_init(&arrived, 0, 0);
    std::thread(watch).detach();
    watching_process = getpid();
    next_action = action;
  }
  // Any other handler may pass the signal on to this one, which would then call it in turn.
  if (action.sa_handler != next_action.sa_handler) return;
  action.sa_sigaction = on_interrupt;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

int interrupt_count() { return count; }

}  // namespace kermes::runtime
