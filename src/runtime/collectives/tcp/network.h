// Tagged messages between processes, and the watch on those processes. A thread of its own drives
// the sockets and sends each peer a heartbeat, since a machine that has lost power closes none.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "runtime/collectives/tcp/address.h"
#include "runtime/collectives/tcp/transfer.h"
#include "support/error.h"
#include "support/options.h"

namespace asio {
class io_context;
}

namespace kermes::runtime::tcp {

class Admission;
class Connection;

// Safe to use from any thread. It is closed when the process exits, so that what it has sent
// arrives.
class Network {
 public:
  explicit Network(const Options& options);  // Starts to listen.
  ~Network();

  const Address& address() const { return address_; }
  // Takes every process's address, connects to them all, and stops listening.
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
    std::string name;                        // "process 1 (192.168.0.7)"
    std::unique_ptr<Connection> connection;  // Only the thread uses it.
    std::string loss = "Connection lost";    // Why a transfer is Lost.
    int silent_beats = 0;  // Not seconds, so a job that is suspended as a whole comes to no harm.
  };

  // These run on the thread.
  void serve();
  bool beat();
  void complete(Transfer& transfer, Transfer::Status status);
  void hear_failure(const std::string& notice);
  void lose(Peer& peer, const std::string& reason);
  void leave(const std::string& notice);
  void stop_if_alone();

  // These are called under the mutex.
  void set_failure(const Error& reason, std::string notice);
  void throw_if_doomed(const Transfer& transfer) const;

  const int process_;
  const double timeout_;
  std::unique_ptr<Admission> admission_;  // Until all have joined.
  const Address address_;
  std::unique_ptr<asio::io_context> io_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Peer> peers_;  // By process. This one's has no connection.
  std::optional<Error> failure_;
  std::optional<int> beats_left_;  // Once it is leaving: how long it waits for the peers to hear.
  bool is_serving_ = false;
  std::thread thread_;
};

}  // namespace kermes::runtime::tcp
