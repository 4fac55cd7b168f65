#include "runtime/collectives/rendezvous.h"

#include <algorithm>
#include <utility>

#include "runtime/backend.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

constexpr std::chrono::milliseconds kStopCheckInterval{50};

void finish_work(Backend& backend) {
  Event done = Event::pending();
  backend.when_done([done](const Error* fault) { done.finish(fault); });
  if (const Error* fault = done.wait()) throw *fault;
}

}  // namespace

void Rendezvous::exchange(int rank, Routes routes, const Waiter& waiter) {
  Messages& sends = routes.sends;
  Messages& receives = routes.receives;
  const Messages remote_sends = remove_remote(sends), remote_receives = remove_remote(receives);
  std::vector<std::unique_ptr<char[]>> staged;
  try {
    staged = offer(rank, sends);
    if (!remote_sends.empty() || !remote_receives.empty()) {
      group_->transport->exchange(*device(rank), group_->members[rank].id, remote_sends,
                                  remote_receives);
    }
    take(rank, receives, waiter);
    waiter(
        [&] { await(rank, sends, [&](int peer) { return !ranks_[peer].offers.contains(rank); }); });
  } catch (const Error& error) {
    leave(rank, &error);
    withdraw(rank, sends);
    throw;
  } catch (...) {
    withdraw(rank, sends);
    throw;
  }
}

// Takes out the messages for other processes. The transport knows their peers by id, not by rank.
Rendezvous::Messages Rendezvous::remove_remote(Messages& messages) const {
  auto is_local = [this](const Message& message) { return device(message.peer) != nullptr; };
  auto first = std::ranges::stable_partition(messages, is_local).begin();
  Messages remote(first, messages.end());
  messages.erase(first, messages.end());
  for (Message& message : remote) message.peer = group_->members[message.peer].id;
  return remote;
}

// Returns the copies on the host that it has made for devices that cannot reach this one.
std::vector<std::unique_ptr<char[]>> Rendezvous::offer(int rank, const Messages& sends) {
  Backend& backend = device(rank)->backend();
  std::vector<std::unique_ptr<char[]>> staged;
  const void* last_staged = nullptr;  // A gather sends the same bytes to all.
  std::vector<Offer> offers;
  bool is_fetched = false;
  for (auto [peer, address, bytes] : sends) {
    if (peer == rank || ir::contains(group_->members[rank].reached_by, peer)) {
      offers.push_back({address, bytes});
      is_fetched |= peer != rank;
      continue;
    }
    if (std::exchange(last_staged, address) != address) {
      backend.read(staged.emplace_back(std::make_unique_for_overwrite<char[]>(bytes)).get(),
                   address, bytes);
    }
    offers.push_back({staged.back().get(), bytes, /*is_on_host=*/true});
  }
  if (is_fetched) finish_work(backend);

  std::lock_guard lock(mutex_);
  for (size_t i = 0; i < sends.size(); ++i) {
    RankState& state = ranks_[sends[i].peer];
    state.offers[rank] = offers[i];
    state.wake.notify_one();
  }
  return staged;
}

void Rendezvous::take(int rank, const Messages& receives, const Waiter& waiter) {
  waiter(
      [&] { await(rank, receives, [&](int peer) { return ranks_[rank].offers.contains(peer); }); });
  Backend& backend = device(rank)->backend();
  for (auto [peer, to, bytes] : receives) {
    Offer offer = claim(rank, peer, bytes);
    auto release = [&, from = peer] {
      std::lock_guard lock(mutex_);
      ranks_[rank].offers.erase(from);
      ranks_[from].wake.notify_one();
    };
    try {
      if (offer.is_on_host) {
        backend.write(to, offer.address, bytes);
      } else if (peer == rank) {
        backend.copy(to, offer.address, bytes);
      } else {
        backend.fetch(to, device(peer)->backend(), offer.address, bytes);
      }
    } catch (...) {
      release();
      throw;
    }
    release();
  }
}

Rendezvous::Offer Rendezvous::claim(int rank, int peer, int64_t bytes) {
  std::lock_guard lock(mutex_);
  auto found = ranks_[rank].offers.find(peer);
  if (found == ranks_[rank].offers.end()) throw out_of_step(rank, peer, "has failed");
  if (found->second.bytes != bytes) throw out_of_step(rank, peer, "is in another collective");
  found->second.is_being_taken = true;
  return found->second;
}

// The sender's memory is about to be given up, so none may still be reading it.
void Rendezvous::withdraw(int rank, const Messages& sends) {
  std::unique_lock lock(mutex_);
  for (const Message& message : sends) {
    std::map<int, Offer>& offers = ranks_[message.peer].offers;
    ranks_[rank].wake.wait(lock,
                           [&] { return !offers.contains(rank) || !offers[rank].is_being_taken; });
    offers.erase(rank);
  }
}

void Rendezvous::await(int rank, const Messages& messages,
                       const std::function<bool(int)>& is_ready) {
  std::unique_lock lock(mutex_);
  for (const Message& message : messages) {
    while (!is_ready(message.peer)) {
      if (error_) throw *error_;
      if (ranks_[message.peer].has_left) throw out_of_step(rank, message.peer, "has finished");
      device(rank)->stream().throw_if_stopped();
      ranks_[rank].wake.wait_for(lock, kStopCheckInterval);
    }
  }
}

// Under the mutex.
Error Rendezvous::out_of_step(int rank, int peer, std::string_view state) const {
  return error_.value_or(
      Error(ErrorCode::FailedPrecondition,
            cat("collective: device ", group_->members[rank].id, " waits for device ",
                group_->members[peer].id, ", which ", state,
                ". All of a group must make the same collectives, in the same order")));
}

void Rendezvous::leave(int rank, const Error* error) {
  {
    std::lock_guard lock(mutex_);
    ranks_[rank].has_left = true;
    if (error && !error_) error_ = *error;
    for (auto& [other, state] : ranks_) state.wake.notify_one();
  }
  if (error && group_->transport) group_->transport->abort(*error);
}

}  // namespace kermes::runtime
