// Tagged messages between processes, and the watch on those processes. A thread of its own drives
// UCX and sends each peer a heartbeat, since a machine that has lost power closes no socket.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/ucx/address.h"
#include "runtime/ucx/worker.h"
#include "support/error.h"
#include "support/options.h"

namespace kermes::runtime::ucx {

// Safe to use from any thread. It is closed when the process exits, before UCX is torn down.
class Network {
 public:
  // Once started, it and its bytes must stay where they are until it is done or `close` returns.
  struct Transfer {
    int process = 0;
    uint64_t tag = 0;  // Those with one tag are matched in order.
    bool is_send = false;
    void* bytes = nullptr;
    size_t size = 0;

    // These are the network's.
    Network* network = nullptr;
    ucs_status_t status = UCS_INPROGRESS;
  };

  explicit Network(const Options& options);  // Starts to listen.
  ~Network();

  const Address& address() const { return address_; }
  // Takes every process's address, and returns when it has heard from them all.
  void connect(std::span<const Address> addresses);

  void start(Transfer& transfer);
  // Returns the places in `transfers` of those that are done, of which there is at least one.
  // Throws if one cannot end well, and calls `look_up`, which may throw too, now and then.
  std::vector<size_t> wait(std::span<const Transfer* const> transfers,
                           const std::function<void()>& look_up);

  // Ends all transfers, and later ones fail with `reason`. Only the first call counts.
  enum class Peers { Tell, Leave };
  void close(const Error& reason, Peers peers);

 private:
  struct Peer {
    std::string name;  // "process 1 (192.168.0.7)"
    ucp_ep_h endpoint = nullptr;
    ucs_status_t connection = UCS_OK;
    bool has_spoken = false;
    int silent_beats = 0;  // Not seconds, so a job that is suspended as a whole comes to no harm.
  };

  // All but `serve` are called under the mutex.
  void serve();
  void send_to_all(std::string_view notice);
  void hear(int process, std::string_view notice);
  void complete(Transfer& transfer, ucs_status_t status);
  void set_failure(const Error& reason);
  void throw_if_doomed(const Transfer& transfer) const;

  const int process_;
  const double timeout_;
  const Library& ucx_ = library();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Peer> peers_;       // By process. This one's has no endpoint.
  std::optional<Error> failure_;  // With this, the thread closes the worker.
  std::string notice_;            // What the peers are told then, if anything.
  std::optional<Worker> worker_;
  Address address_;
  std::thread thread_;
};

}  // namespace kermes::runtime::ucx
