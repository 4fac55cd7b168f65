#include "runtime/collectives/rendezvous.h"

#include <algorithm>
#include <utility>

#include "runtime/backend.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

constexpr std::chrono::milliseconds kStopCheckInterval{50};

}  // namespace

void finish_work(Backend& backend) {
  Event done = Event::pending();
  backend.when_done([done](const Error* fault) { done.finish(fault); });
  if (const Error* fault = done.wait()) throw *fault;
}

void Rendezvous::exchange(int rank, Routes routes, const Waiter& waiter, Signals& copies) {
  Messages& sends = routes.sends;
  Messages& receives = routes.receives;
  const Messages remote_sends = remove_remote(sends), remote_receives = remove_remote(receives);
  std::vector<std::unique_ptr<char[]>> staged;
  try {
    copy_to_itself(rank, sends, receives);
    CopyQueues* queues = device(rank)->backend().copy_queues();
    // Then its bytes are written, and the place for the others' is free.
    SignalPtr ready = queues ? queues->mark() : nullptr;
    staged = offer(rank, sends, ready);
    if (!remote_sends.empty() || !remote_receives.empty())
      exchange_remotely(rank, remote_sends, remote_receives);
    take(rank, receives, ready, waiter);
    waiter(
        [&] { await(rank, sends, [&](int peer) { return !ranks_[peer].offers.contains(rank); }); });
  } catch (const Error& error) {
    leave(rank, &error);
    withdraw(rank, sends, copies);
    throw;
  } catch (...) {
    withdraw(rank, sends, copies);
    throw;
  }
  withdraw(rank, {}, copies);
}

void Rendezvous::copy_to_itself(int rank, Messages& sends, Messages& receives) {
  auto sent = std::ranges::find(sends, rank, &Message::peer);
  auto received = std::ranges::find(receives, rank, &Message::peer);
  if (sent == sends.end()) return;
  KERMES_CHECK(received != receives.end());
  device(rank)->backend().copy(received->address, sent->address, sent->bytes);
  sends.erase(sent);
  receives.erase(received);
}

void Rendezvous::throw_if_any_stopped() {
  std::lock_guard lock(mutex_);
  if (error_) throw *error_;
  for (const auto& [rank, state] : ranks_) {
    CopyQueues* queues = state.has_left ? nullptr : device(rank)->backend().copy_queues();
    if (queues) queues->throw_if_stopped();
  }
}

void Rendezvous::exchange_remotely(int rank, const Messages& sends, const Messages& receives) {
  if (device(rank)->backend().copy_queues()) {
    finish_work(device(rank)->backend());
    throw_if_any_stopped();
  }
  group_->transport->exchange(*device(rank), group_->members[rank].id, program_, sends, receives);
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
std::vector<std::unique_ptr<char[]>> Rendezvous::offer(int rank, const Messages& sends,
                                                       const SignalPtr& ready) {
  Backend& backend = device(rank)->backend();
  std::vector<std::unique_ptr<char[]>> staged;
  const void* last_staged = nullptr;  // A gather sends the same bytes to all.
  std::vector<Offer> offers;
  bool is_fetched = false;
  for (auto [peer, address, bytes] : sends) {
    if (ir::contains(group_->members[rank].reached_by, peer)) {
      offers.push_back({.address = address, .bytes = bytes, .ready = ready});
      is_fetched = true;
      continue;
    }
    if (std::exchange(last_staged, address) != address) {
      backend.read(staged.emplace_back(std::make_unique_for_overwrite<char[]>(bytes)).get(),
                   address, bytes);
    }
    offers.push_back({staged.back().get(), bytes, /*is_on_host=*/true});
  }
  if (is_fetched && !backend.copy_queues()) finish_work(backend);

  std::lock_guard lock(mutex_);
  for (size_t i = 0; i < sends.size(); ++i) {
    RankState& state = ranks_[sends[i].peer];
    state.offers[rank] = offers[i];
    state.wake.notify_one();
  }
  return staged;
}

void Rendezvous::take(int rank, const Messages& receives, const SignalPtr& ready,
                      const Waiter& waiter) {
  waiter(
      [&] { await(rank, receives, [&](int peer) { return ranks_[rank].offers.contains(peer); }); });
  Backend& backend = device(rank)->backend();
  for (auto [peer, to, bytes] : receives) {
    Offer offer = claim(rank, peer, bytes);
    SignalPtr copy;
    auto release = [&, from = peer] {
      std::lock_guard lock(mutex_);
      if (copy) {
        for (int end : {rank, from}) ranks_[end].copies.push_back(copy);
      }
      ranks_[rank].offers.erase(from);
      ranks_[from].wake.notify_one();
    };
    try {
      if (offer.is_on_host) {
        backend.write(to, offer.address, bytes);
      } else if (CopyQueues* queues = backend.copy_queues()) {
        copy =
            queues->fetch(to, device(peer)->backend(), offer.address, bytes, {offer.ready, ready});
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

// The sender's memory is about to be given up, so none may still be starting to read it.
void Rendezvous::withdraw(int rank, const Messages& sends, Signals& copies) {
  std::unique_lock lock(mutex_);
  for (const Message& message : sends) {
    std::map<int, Offer>& offers = ranks_[message.peer].offers;
    ranks_[rank].wake.wait(lock,
                           [&] { return !offers.contains(rank) || !offers[rank].is_being_taken; });
    offers.erase(rank);
  }
  copies = std::exchange(ranks_[rank].copies, {});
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
