// The rendezvous through which the devices of one run do its exchanges. A sender offers its bytes,
// each receiver takes them, and the sender goes on when all have. Devices of other processes are
// reached through the transport.
//
// Between cards with copy queues, to offer is to hand over a signal, and to take is to start a copy
// that follows it. So their threads meet, but none waits for its card.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/collectives/routes.h"
#include "runtime/copy_queues.h"
#include "runtime/device.h"

namespace kermes::runtime {

// The devices that a program runs on, by rank.
struct DeviceGroup {
  struct Member {
    int id = 0;
    Device* device = nullptr;  // Null if it is another process's.
    ir::Dims reached_by;       // The ranks that can fetch from it.
  };

  std::vector<Member> members;
  std::shared_ptr<Transport> transport;  // Null if all are this process's.
};

// Each device of the run calls it from a thread of its own.
class Rendezvous {
 public:
  // Runs a wait for the other devices.
  using Waiter = std::function<void(const std::function<void()>& wait)>;

  // `program` tells this one from others, in messages to other processes.
  Rendezvous(std::shared_ptr<const DeviceGroup> group, uint64_t program)
      : group_(std::move(group)), program_(program) {}

  // An ordered call on the rank's device: see backend.h. Throws if the run has failed on any.
  // Even then it adds to `copies` those that it leaves under way, which the caller must await.
  void exchange(int rank, Routes routes, const Waiter& waiter, Signals& copies);

  // A card that has stopped lets its peers go on with garbage. So call this between waiting for a
  // card and letting its bytes out of the run.
  void throw_if_any_stopped();

  // The rank's run is over. With an error, so is everyone's.
  void leave(int rank, const Error* error);

 private:
  struct Offer {
    const void* address = nullptr;
    int64_t bytes = 0;
    bool is_on_host = false;
    SignalPtr ready;
    bool is_being_taken = false;
  };

  struct RankState {
    std::map<int, Offer> offers;  // To this rank, by sender.
    Signals copies;               // To and from it, in its present exchange.
    std::condition_variable wake;
    bool has_left = false;
  };

  using Messages = std::vector<Message>;

  std::vector<std::unique_ptr<char[]>> offer(int rank, const Messages& sends,
                                             const SignalPtr& ready);
  void exchange_remotely(int rank, const Messages& sends, const Messages& receives);
  void copy_to_itself(int rank, Messages& sends, Messages& receives);
  Messages remove_remote(Messages& messages) const;
  void take(int rank, const Messages& receives, const SignalPtr& ready, const Waiter& waiter);
  Offer claim(int rank, int peer, int64_t bytes);
  void withdraw(int rank, const Messages& sends, Signals& copies);
  // Until `is_ready` holds of every peer.
  void await(int rank, const Messages& messages, const std::function<bool(int)>& is_ready);
  Error out_of_step(int rank, int peer, std::string_view state) const;

  Device* device(int rank) const { return group_->members[rank].device; }

  const std::shared_ptr<const DeviceGroup> group_;
  const uint64_t program_;
  std::mutex mutex_;
  std::map<int, RankState> ranks_;
  std::optional<Error> error_;
};

// An ordered call: waits for all before it, and throws if they failed.
void finish_work(Backend& backend);

// One device's part in a run.
struct Participant {
  std::shared_ptr<Rendezvous> rendezvous;  // Null if the program has no exchanges.
  int rank = 0;
};

}  // namespace kermes::runtime
