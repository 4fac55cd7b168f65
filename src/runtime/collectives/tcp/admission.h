// Connects the processes of a job, each to every other, and nobody else. A process dials those
// before it and listens for those after it. The dialler sends its index and its proof, and the
// listener answers with a proof of its own. Any other connection is closed, unanswered, after those
// few bytes.
#pragma once

#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <list>
#include <optional>
#include <span>

#include "runtime/collectives/tcp/address.h"
#include "support/options.h"

namespace kermes::runtime::tcp {

// The port is open for as long as this object lives.
class Admission {
 public:
  using Socket = asio::ip::tcp::socket;

  explicit Admission(const Options& options);

  const Address& address() const { return address_; }

  // Once only. Takes every process's address, and returns a socket of `owner` for each. This
  // process's own is not open.
  std::vector<Socket> join(std::span<const Address> addresses, asio::io_context& owner);

 private:
  void listen(Options::PortRange ports);
  asio::awaitable<void> accept_all();
  asio::awaitable<void> examine(std::shared_ptr<Socket> caller);
  asio::awaitable<void> dial(int process);
  asio::awaitable<void> pause();
  void spawn(asio::awaitable<void> task);
  void admit(int process, Socket socket);
  void drop_oldest_caller();
  [[noreturn]] void throw_unreachable(int process, std::string_view reason) const;

  const int process_;
  const std::string secret_;
  Address address_;
  std::span<const Address> addresses_;
  asio::io_context io_;
  asio::ip::tcp::acceptor listener_{io_};
  std::list<std::shared_ptr<Socket>> callers_;  // Those that have proved nothing yet.
  std::vector<std::optional<Socket>> members_;  // By process.
  int missing_ = 0;
};

}  // namespace kermes::runtime::tcp
