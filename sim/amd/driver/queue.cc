#include "driver/queue.h"

#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <csignal>

#include "driver/topology.h"

namespace kermes::sim {
namespace {

using namespace std::chrono_literals;

// A nap lasts a fraction of the time waited so far, which bounds both the delay that it adds to a
// busy queue and the cost of an idle one.
constexpr int kNapFraction = 8;
constexpr std::chrono::nanoseconds kShortestNap = 20us;
constexpr std::chrono::nanoseconds kLongestNap = 20ms;

constexpr uint64_t kFaultAddress = 0xdead000;

}  // namespace

Queue::Queue(Process& process, const Ring& ring)
    : process_(process), ring_(ring), lease_(process.memory, ring.gpu, interrupted_) {
  ring_.doorbell = kDoorbellIdle;
}

void Queue::start() {
  id_ = process_.order.add([this](uint64_t from) { return filled(from); });
  // The application's signals belong on its own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread(&Queue::serve, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Queue::stop() {
  interrupted_ = true;
  process_.naps.end_all();
  thread_.join();
  process_.order.remove(id_);
}

void Queue::serve() {
  pthread_setname_np(pthread_self(), "kermes-sim");
  std::fesetenv(FE_DFL_ENV);  // The creating thread may flush denormals.
  try {
    while (true) wait_until([this] { return advance(); });
  } catch (const Stopped&) {
    lease_.end();
    // Without wave save and restore, the driver waits for the waves, gives up, and resets the card.
    if (!process_.machine.setup.preempts && has_kernels_left()) {
      print("a queue was removed with kernels in it, and the card was reset");
      process_.events.report_reset(kFirstGpuId + ring_.gpu);
    }
  } catch (const QueueFault& fault) {
    lease_.end();
    print(fault.message);
    deliver(fault);
  }
}

void Queue::print(const std::string& message) const {
  const std::string target(process_.machine.cards[ring_.gpu]->target);
  std::fprintf(stderr, "kermes sim: GPU %zu (%s): %s\n", ring_.gpu, target.c_str(),
               message.c_str());
}

void Queue::deliver(const QueueFault& fault) {
  process_.events.report_page_fault(kFirstGpuId + ring_.gpu, fault.address);
}

uint64_t Queue::submitted() {
  // The value rung is no guide: with several producers a lower one may overwrite it.
  if (ring_.doorbell.exchange(kDoorbellIdle) != kDoorbellIdle) submitted_ = ring_.write_index;
  return submitted_;
}

void Queue::wait_until(const std::function<bool()>& condition) {
  const auto start = std::chrono::steady_clock::now();
  while (!interrupted_) {
    if (!(ring_.gpu == 0 && process_.first_card_is_dead) && condition()) return;
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    process_.naps.take(std::clamp(waited / kNapFraction, kShortestNap, kLongestNap), naps_seen_);
  }
  throw Stopped{};
}

void Queue::end_lease(const std::string& user) {
  if (const uint64_t lost = lease_.end()) {
    throw QueueFault{QueueError::PageFault,
                     user + ": the memory at " + hex(lost) + " was freed while in use", lost};
  }
  if (interrupted_) throw Stopped{};
}

bool Queue::survives_injection(const std::string& kernel) {
  using Kind = InjectedFault::Kind;
  const std::optional<InjectedFault>& fault = process_.machine.fault;
  if (!fault || ring_.gpu != 0 || ++process_.kernels_begun != fault->kernel) return true;
  if (fault->kind == Kind::Skip) return false;
  if (fault->kind == Kind::Memory) {
    throw QueueFault{QueueError::PageFault, kernel + ": an injected memory fault", kFaultAddress};
  }
  if (fault->kind == Kind::Instruction) {
    throw QueueFault{QueueError::IllegalInstruction, kernel + ": an injected illegal instruction"};
  }
  process_.first_card_is_dead = true;
  if (fault->kind == Kind::Lost) process_.events.report_reset(kFirstGpuId);
  throw Stopped{};
}

std::byte* Queue::translate(uint64_t address, uint64_t size, const char* what) {
  if (std::byte* host = process_.memory.translate(ring_.gpu, address, size)) return host;
  throw QueueFault{QueueError::PageFault,
                   std::string(what) + " at " + hex(address) + " lies outside every allocation",
                   address};
}

}  // namespace kermes::sim
