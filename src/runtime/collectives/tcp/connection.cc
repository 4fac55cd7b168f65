#include "runtime/collectives/tcp/connection.h"

#include <algorithm>
#include <asio/as_tuple.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "support/log.h"

namespace kermes::runtime::tcp {
namespace {

using Status = Transfer::Status;

// Up to here, copying a message once more costs less than waiting for it to be accepted.
constexpr size_t kLongestEager = 256 << 10;

// By default asio moves 64 KiB in a system call, which is too little for a fast network.
size_t in_large_steps(const std::error_code& error, size_t /*done*/) { return error ? 0 : 1 << 20; }

void require_valid(bool holds) {
  if (!holds) throw std::runtime_error("It sent a malformed message");
}

template <typename T>
T take_first(std::deque<T>& queue) {
  T first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, Handlers handlers)
    : socket_(std::move(socket)), handlers_(std::move(handlers)) {
  socket_.set_option(asio::ip::tcp::no_delay(true));
  asio::co_spawn(socket_.get_executor(), read_all(), asio::detached);
  std::error_code gone;
  if (socket_.local_endpoint().address() == socket_.remote_endpoint(gone).address())
    invited_ = Ring::create();
  if (!invited_) return;
  const std::string& invitation = invited_->invitation();
  send({{Kind::Invitation, 0, invitation.size()}, asio::buffer(invitation)});
}

void Connection::start(Transfer& transfer) {
  Queues& queues = by_tag_[transfer.tag];
  if (!transfer.is_send) {
    // Even from a peer that has gone: it may have sent its part before it did.
    queues.posted.push_back(&transfer);
    match(queues);
  } else if (transfer.size <= kLongestEager) {
    send({{Kind::Eager, transfer.tag, transfer.size, transfer.program},
          {transfer.bytes, transfer.size},
          &transfer});
  } else {
    queues.offered.push_back(&transfer);
    send({{Kind::Offer, transfer.tag, transfer.size, transfer.program}});
  }
  if (has_ended_) lose_transfers();
}

void Connection::match(Queues& queues) {
  while (!queues.posted.empty() && !queues.arrived.empty()) {
    Transfer& receive = *take_first(queues.posted);
    Arrival arrival = take_first(queues.arrived);
    if (arrival.size != receive.size) {
      handlers_.finished(receive, Status::WrongSize);
    } else if (arrival.program != receive.program) {
      handlers_.finished(receive, Status::WrongProgram);
    } else if (arrival.size <= kLongestEager) {
      arrival.bytes.copy(static_cast<char*>(receive.bytes), receive.size);
      handlers_.finished(receive, Status::Done);
    } else {
      queues.accepted.push_back(&receive);
      send({{Kind::Accept, receive.tag}});
    }
  }
}

asio::awaitable<void> Connection::read_all() {
  try {
    while (true) {
      Header header;
      co_await asio::async_read(socket_, asio::buffer(&header, sizeof header));
      has_heard_ = true;
      if (header.kind != Kind::Heartbeat) co_await read_payload(header);
    }
  } catch (const std::system_error& error) {
    end(error.code() == asio::error::eof ? "Connection closed" : error.code().message());
  } catch (const std::exception& error) {
    end(error.what());
  }
}

asio::awaitable<void> Connection::read_payload(Header header) {
  auto [kind, tag, size, program] = header;
  Queues& queues = by_tag_[tag];
  if (kind == Kind::Notice || kind == Kind::Eager || kind == Kind::Invitation) {
    require_valid(size <= kLongestEager);
    std::string bytes(size, '\0');
    co_await asio::async_read(socket_, asio::buffer(bytes), in_large_steps);
    if (kind == Kind::Notice) co_return handlers_.peer_failed(bytes);
    if (kind == Kind::Invitation) {
      require_valid(!ring_in_);
      ring_in_ = Ring::open(bytes);
      co_return send({{Kind::Answer, 0, ring_in_ != nullptr}});
    }
    queues.arrived.push_back({size, program, std::move(bytes)});
    match(queues);
  } else if (kind == Kind::Offer) {
    require_valid(size > kLongestEager);
    queues.arrived.push_back({size, program});
    match(queues);
  } else if (kind == Kind::Accept) {
    require_valid(!queues.offered.empty());
    Transfer* accepted = take_first(queues.offered);
    if (!ring_out_)
      co_return send(
          {{Kind::Bulk, tag, accepted->size}, {accepted->bytes, accepted->size}, accepted});
    for_the_ring_.push_back(accepted);
    fill_slots();
  } else if (kind == Kind::Answer) {
    require_valid(invited_ != nullptr);
    invited_->close_to_others();
    if (size == 1) ring_out_ = std::move(invited_);
    log(LogLevel::Info, "network: a process on this machine ",
        ring_out_ ? "shares" : "cannot share", " memory with this one");
  } else if (kind == Kind::SlotFull) {
    empty_slot(queues, size);
  } else if (kind == Kind::SlotFree) {
    require_valid(free_slots_++ < Ring::kSlots);
    fill_slots();
  } else {
    require_valid(kind == Kind::Bulk && !queues.accepted.empty() &&
                  queues.accepted.front()->size == size);
    co_await asio::async_read(socket_, asio::buffer(queues.accepted.front()->bytes, size),
                              in_large_steps);
    handlers_.finished(*take_first(queues.accepted), Status::Done);
  }
}

// The system calls that carry each frame also order the two processes' accesses to its slot.
void Connection::fill_slots() {
  for (; free_slots_ > 0 && !for_the_ring_.empty() && !is_leaving_; --free_slots_) {
    Transfer* transfer = for_the_ring_.front();
    size_t size = std::min(Ring::kSlotBytes, transfer->size - bytes_out_);
    std::memcpy(ring_out_->next_slot(), static_cast<char*>(transfer->bytes) + bytes_out_, size);
    bytes_out_ = (bytes_out_ + size) % transfer->size;
    send({{Kind::SlotFull, transfer->tag, size},
          {},
          bytes_out_ == 0 ? take_first(for_the_ring_) : nullptr});
  }
}

void Connection::empty_slot(Queues& queues, size_t size) {
  require_valid(ring_in_ && !queues.accepted.empty() && size > 0 && size <= Ring::kSlotBytes &&
                bytes_in_ + size <= queues.accepted.front()->size);
  Transfer& transfer = *queues.accepted.front();
  std::memcpy(static_cast<char*>(transfer.bytes) + bytes_in_, ring_in_->next_slot(), size);
  send({{Kind::SlotFree}});
  bytes_in_ = (bytes_in_ + size) % transfer.size;
  if (bytes_in_ == 0) handlers_.finished(*take_first(queues.accepted), Status::Done);
}

void Connection::send(Frame frame) {
  if (is_leaving_) return;
  outbox_.push_back(frame);
  if (!has_ended_ && !std::exchange(is_writing_, true)) {
    asio::co_spawn(socket_.get_executor(), write_all(), asio::detached);
  }
}

// An error does not end the connection here, since the peer's last words may still be unread.
asio::awaitable<void> Connection::write_all() {
  while (!outbox_.empty()) {
    const Frame frame = take_first(outbox_);
    const std::array parts{asio::buffer(&frame.header, sizeof frame.header), frame.payload};
    auto [error, size] = co_await asio::async_write(socket_, parts, in_large_steps, asio::as_tuple);
    if (error) ::shutdown(socket_.native_handle(), SHUT_WR);  // Nothing may follow half a frame.
    if (frame.completes) handlers_.finished(*frame.completes, error ? Status::Lost : Status::Done);
  }
  is_writing_ = false;
  if (is_leaving_ && !has_ended_) ::shutdown(socket_.native_handle(), SHUT_WR);
}

bool Connection::beat() {
  if (!is_writing_ && !has_ended_) send({});
  return std::exchange(has_heard_, false);
}

void Connection::leave(const std::string& notice) {
  if (has_ended_) return;
  notice_ = notice.substr(0, kLongestEager);
  outbox_.clear();
  send(notice_.empty() ? Frame{} : Frame{{Kind::Notice, 0, notice_.size()}, asio::buffer(notice_)});
  is_leaving_ = true;
}

void Connection::end(const std::string& reason) {
  has_ended_ = true;
  // Not only closed, since a forked child may hold the socket too.
  ::shutdown(socket_.native_handle(), SHUT_RDWR);
  handlers_.ended(reason);
  lose_transfers();
}

void Connection::lose_transfers() {
  for (const Frame& frame : std::exchange(outbox_, {})) {
    if (frame.completes) handlers_.finished(*frame.completes, Status::Lost);
  }
  while (!for_the_ring_.empty()) handlers_.finished(*take_first(for_the_ring_), Status::Lost);
  for (auto& [tag, queues] : by_tag_) {
    for (auto* queue : {&queues.offered, &queues.posted, &queues.accepted}) {
      while (!queue->empty()) handlers_.finished(*take_first(*queue), Status::Lost);
    }
  }
}

}  // namespace kermes::runtime::tcp
