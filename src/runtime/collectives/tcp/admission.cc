#include "runtime/collectives/tcp/admission.h"

#include <fcntl.h>

#include <asio/as_tuple.hpp>
#include <asio/co_spawn.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

#include "runtime/collectives/tcp/credentials.h"
#include "runtime/collectives/tcp/interface.h"
#include "support/error.h"

namespace kermes::runtime::tcp {
namespace {

using namespace std::chrono_literals;
using Endpoint = asio::ip::tcp::endpoint;

constexpr auto kLongestJoin = 20s;
constexpr auto kPause = 100ms;

// Strangers that connect and say nothing must not use up the process's file descriptors. A member
// that is dropped among them dials again.
constexpr size_t kMostCallers = 128;

struct Greeting {
  int32_t process = 0;
  std::array<char, kProofBytes> proof{};
};

void close_on_exec(auto& socket) { fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC); }

Endpoint endpoint(const std::string& ip, int port) {
  return {asio::ip::make_address(ip), static_cast<uint16_t>(port)};
}

}  // namespace

Admission::Admission(const Options& options)
    : process_(options.node_id),
      secret_(options.job_secret),
      address_{.ip = find_own_address(options.listen_address), .key = random_key()} {
  listen(options.port_range);
}

void Admission::listen(Options::PortRange ports) {
  for (int port = ports.first; port <= ports.last; ++port) {
    try {
      listener_ = asio::ip::tcp::acceptor(io_, endpoint(address_.ip, port), /*reuse_addr=*/true);
      close_on_exec(listener_);
      listener_.listen(INT_MAX);  // As long a backlog as the kernel allows.
      address_.port = listener_.local_endpoint().port();
      return;
    } catch (const std::system_error& error) {
      if (error.code() == asio::error::address_in_use) continue;
      fail(ErrorCode::FailedPrecondition, "network: cannot listen on port ", port, " of ",
           address_.ip, ": ", error.code().message());
    }
  }
  fail(ErrorCode::FailedPrecondition, "network: every port in ", ports.first, '-', ports.last,
       " of ", address_.ip, " is in use. Give each process on the machine one: widen port_range, ",
       "or UCX_TCP_PORT_RANGE if that set it");
}

std::vector<Admission::Socket> Admission::join(std::span<const Address> addresses,
                                               asio::io_context& owner) {
  addresses_ = addresses;
  members_.resize(addresses.size());
  missing_ = std::ssize(addresses) - 1;
  spawn(accept_all());
  for (int process = 0; process < process_; ++process) spawn(dial(process));
  io_.run_for(kLongestJoin);

  std::vector<Socket> sockets;
  for (int process = 0; std::optional<Socket>& member : members_) {
    Socket& socket = sockets.emplace_back(owner);
    if (member) {
      asio::ip::tcp protocol = member->local_endpoint().protocol();
      socket.assign(protocol, member->release());
    } else if (process != process_) {
      throw_unreachable(process, "No answer");
    }
    ++process;
  }
  return sockets;
}

// What the task throws leaves `join`.
void Admission::spawn(asio::awaitable<void> task) {
  asio::co_spawn(io_, std::move(task), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

asio::awaitable<void> Admission::accept_all() {
  while (true) {
    auto caller = std::make_shared<Socket>(io_);
    auto [error] = co_await listener_.async_accept(*caller, asio::as_tuple);
    if (error || callers_.size() == kMostCallers) drop_oldest_caller();
    if (error) {
      co_await pause();
      continue;
    }
    close_on_exec(*caller);
    spawn(examine(callers_.emplace_back(std::move(caller))));
  }
}

void Admission::drop_oldest_caller() {
  if (callers_.empty()) return;
  callers_.front()->close();
  callers_.pop_front();
}

asio::awaitable<void> Admission::examine(std::shared_ptr<Socket> caller) {
  Greeting greeting;
  auto [error, size] =
      co_await asio::async_read(*caller, asio::buffer(&greeting, sizeof greeting), asio::as_tuple);
  callers_.remove(caller);
  const int process = greeting.process;
  if (error || process <= process_ || process >= std::ssize(members_)) co_return;
  if (!is_same_proof({greeting.proof.data(), kProofBytes},
                     proof_of_identity(secret_, addresses_[process], address_))) {
    log(LogLevel::Info, "refused a connection that claimed to be process ", process);
    co_return;
  }
  if (members_[process]) co_return;
  std::string answer = proof_of_identity(secret_, address_, addresses_[process]);
  std::tie(error, size) = co_await asio::async_write(*caller, asio::buffer(answer), asio::as_tuple);
  if (!error && !members_[process]) admit(process, std::move(*caller));
}

asio::awaitable<void> Admission::dial(int process) {
  const Address& other = addresses_[process];
  const Endpoint place = endpoint(other.ip, other.port);
  Greeting greeting{process_};
  proof_of_identity(secret_, address_, other).copy(greeting.proof.data(), kProofBytes);
  while (true) {
    Socket socket(io_, place.protocol());
    close_on_exec(socket);
    auto [refusal] = co_await socket.async_connect(place, asio::as_tuple);
    if (refusal) throw_unreachable(process, refusal.message());
    co_await asio::async_write(socket, asio::buffer(&greeting, sizeof greeting), asio::as_tuple);
    std::string answer(kProofBytes, '\0');
    auto [error, size] = co_await asio::async_read(socket, asio::buffer(answer), asio::as_tuple);
    if (error) {
      co_await pause();
      continue;
    }
    if (!is_same_proof(answer, proof_of_identity(secret_, other, address_))) {
      throw_unreachable(process, "Something else answers at its port");
    }
    co_return admit(process, std::move(socket));
  }
}

asio::awaitable<void> Admission::pause() {
  asio::steady_timer timer(io_, kPause);
  co_await timer.async_wait();
}

void Admission::admit(int process, Socket socket) {
  members_[process] = std::move(socket);
  if (--missing_ == 0) io_.stop();
}

void Admission::throw_unreachable(int process, std::string_view reason) const {
  fail(ErrorCode::FailedPrecondition, "network: ", process_name(process_, address_),
       " cannot reach ", process_name(process, addresses_[process]), ": ", reason,
       ". Give each a listen_address that the other can connect to");
}

}  // namespace kermes::runtime::tcp
