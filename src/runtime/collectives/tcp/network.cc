#include "runtime/collectives/tcp/network.h"

#include <pthread.h>

#include <algorithm>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <set>

#include "runtime/collectives/tcp/admission.h"
#include "runtime/collectives/tcp/connection.h"
#include "runtime/process/open_at_exit.h"

namespace kermes::runtime::tcp {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Status = Transfer::Status;

constexpr auto kBeat = 1000ms, kLookUp = 100ms;
constexpr int kMostSilentBeats = 20;
constexpr int kBeatsAfterFailure = 2;

Error closed_error() {
  return {ErrorCode::FailedPrecondition, "network: it was closed before this work had finished"};
}

void leave_job(Network& network) { network.close(closed_error(), Network::Peers::Leave); }
using OpenNetworks = OpenAtExit<Network, leave_job>;

}  // namespace

Network::Network(const Options& options) try
    : process_(options.node_id),
      timeout_(options.peer_timeout),
      admission_(std::make_unique<Admission>(options)),
      address_(admission_->address()),
      io_(std::make_unique<asio::io_context>()),
      peers_(options.num_nodes) {
} catch (const std::system_error& error) {
  fail(ErrorCode::FailedPrecondition, "network: ", error.what());
}

Network::~Network() {
  if (!thread_.joinable()) return;
  OpenNetworks::remove(*this);
  leave_job(*this);
  thread_.join();
}

void Network::connect(std::span<const Address> addresses) try {
  std::vector<Admission::Socket> sockets = admission_->join(addresses, *io_);
  admission_.reset();
  for (int i = 0; i < std::ssize(peers_); ++i) {
    Peer& peer = peers_[i];
    peer.name = process_name(i, addresses[i]);
    if (i == process_) continue;
    peer.connection = std::make_unique<Connection>(
        std::move(sockets[i]),
        Connection::Handlers{std::bind_front(&Network::complete, this),
                             std::bind_front(&Network::hear_failure, this),
                             std::bind_front(&Network::lose, this, std::ref(peer))});
  }
  is_serving_ = true;
  thread_ = std::thread(&Network::serve, this);
  OpenNetworks::add(*this);
} catch (const std::system_error& error) {
  fail(ErrorCode::FailedPrecondition, "network: ", error.what());
}

void Network::serve() {
  pthread_setname_np(pthread_self(), "kermes-network");
  std::optional<Error> error;
  try {
    auto even_when_idle = asio::make_work_guard(*io_);
    do {
      io_->run_for(kBeat);
    } while (!io_->stopped() && beat());
  } catch (const std::exception& thrown) {
    error.emplace(ErrorCode::Internal, cat("network: ", thrown.what()));
  }
  std::lock_guard lock(mutex_);
  if (!failure_) failure_ = error;
  for (Peer& peer : peers_) peer.connection.reset();
  is_serving_ = false;
  changed_.notify_all();
}

// Returns whether to go on.
bool Network::beat() {
  if (beats_left_) return --*beats_left_ > 0;
  for (Peer& peer : peers_) {
    if (!peer.connection) continue;
    bool has_spoken = peer.connection->beat();
    std::lock_guard lock(mutex_);
    peer.silent_beats = has_spoken ? 0 : peer.silent_beats + 1;
  }
  return true;
}

void Network::start(Transfer& transfer) {
  std::lock_guard lock(mutex_);
  if (failure_) throw Error(*failure_);
  asio::post(*io_, [this, &transfer] { peers_[transfer.process].connection->start(transfer); });
}

void Network::complete(Transfer& transfer, Status status) {
  std::lock_guard lock(mutex_);
  transfer.status = status;
  if (status == Status::Done && !transfer.is_send) peers_[transfer.process].silent_beats = 0;
  changed_.notify_all();
}

// The notice is passed on, or a third process might see this one go before it heard why.
void Network::hear_failure(const std::string& notice) {
  std::lock_guard lock(mutex_);
  set_failure({ErrorCode::FailedPrecondition, notice}, notice);
}

void Network::lose(Peer& peer, const std::string& reason) {
  std::lock_guard lock(mutex_);
  peer.loss = reason;
  stop_if_alone();
}

std::vector<size_t> Network::wait(std::span<const Transfer* const> transfers,
                                  const std::function<void()>& look_up) {
  std::unique_lock lock(mutex_);
  for (auto began = Clock::now();; changed_.wait_for(lock, kLookUp)) {
    std::vector<size_t> done;
    for (size_t i = 0; i < transfers.size(); ++i) {
      if (transfers[i]->status == Status::Done) done.push_back(i);
    }
    if (!done.empty()) return done;
    if (failure_) throw Error(*failure_);
    for (const Transfer* transfer : transfers) throw_if_doomed(*transfer);
    look_up();
    if (timeout_ > 0 && Clock::now() - began > std::chrono::duration<double>(timeout_)) {
      std::set<std::string> late;
      for (const Transfer* transfer : transfers) late.insert(peers_[transfer->process].name);
      fail(ErrorCode::DeadlineExceeded, "network: waited ", timeout_, " s for ", join(late),
           ". Every process must run the same programs in the same order. If one is only slow, ",
           "raise peer_timeout");
    }
  }
}

void Network::throw_if_doomed(const Transfer& transfer) const {
  const Peer& peer = peers_[transfer.process];
  if (transfer.status == Status::WrongSize) {
    fail(ErrorCode::FailedPrecondition, "network: ", peer.name, " sent a message of another size ",
         "than was expected. Every process must run the same programs in the same order");
  }
  if (transfer.status == Status::WrongProgram) {
    fail(ErrorCode::FailedPrecondition, "network: ", peer.name, " is running another program. ",
         "Every process must run the same programs in the same order");
  }
  if (transfer.status == Status::Lost) {
    fail(ErrorCode::FailedPrecondition, "network: ", peer.name,
         " has ended or cannot be reached: ", peer.loss);
  }
  if (timeout_ > 0 && peer.silent_beats > kMostSilentBeats) {
    fail(ErrorCode::DeadlineExceeded, "network: ", peer.name, " has been silent for ",
         kMostSilentBeats, " s. It is frozen, or its machine or the network is down");
  }
}

void Network::close(const Error& reason, Peers peers) {
  std::unique_lock lock(mutex_);
  set_failure(reason, peers == Peers::Tell
                          ? cat(peers_[process_].name, " has failed: ", reason.what())
                          : "");
  changed_.wait(lock, [this] { return !is_serving_; });
}

void Network::set_failure(const Error& reason, std::string notice) {
  if (failure_) return;
  failure_ = reason;
  asio::post(*io_, [this, notice = std::move(notice)] { leave(notice); });
  changed_.notify_all();
}

// After a normal end the peers may still need its last messages, so it is patient with them.
void Network::leave(const std::string& notice) {
  beats_left_ = notice.empty() ? kMostSilentBeats : kBeatsAfterFailure;
  for (Peer& peer : peers_) {
    if (peer.connection) peer.connection->leave(notice);
  }
  stop_if_alone();
}

void Network::stop_if_alone() {
  auto is_gone = [](const Peer& peer) { return !peer.connection || peer.connection->has_ended(); };
  if (beats_left_ && std::ranges::all_of(peers_, is_gone)) io_->stop();
}

}  // namespace kermes::runtime::tcp
