// Tagged messages on the one socket between two processes. No address crosses it: bytes land only
// in a receive that this process has started, and only if the sizes agree.
//
// The socket is always read, so that no tag holds up another. A short message is sent eagerly, and
// kept until it is wanted. A long one is offered, and sent once the receiver has accepted it:
// through shared memory if both ends have one address, and else through the socket.
#pragma once

#include <asio/awaitable.hpp>
#include <asio/ip/tcp.hpp>
#include <deque>
#include <functional>
#include <map>

#include "runtime/collectives/tcp/ring.h"
#include "runtime/collectives/tcp/transfer.h"

namespace kermes::runtime::tcp {

// For the thread that runs the socket's context, which must stop before this is destroyed.
class Connection {
 public:
  struct Handlers {
    std::function<void(Transfer&, Transfer::Status)> finished;
    std::function<void(const std::string& notice)> peer_failed;
    std::function<void(const std::string& reason)> ended;
  };

  Connection(asio::ip::tcp::socket socket, Handlers handlers);

  void start(Transfer& transfer);
  // Sends a heartbeat. Returns whether the peer has been heard since the last.
  bool beat();
  // Sends nothing more but `notice`, if there is one. The peer then ends the connection: to close
  // it from here could discard bytes that have yet to leave.
  void leave(const std::string& notice);
  bool has_ended() const { return has_ended_; }

 private:
  enum class Kind : uint64_t {
    Heartbeat,
    Notice,
    Eager,
    Offer,
    Accept,
    Bulk,
    Invitation,  // To the sender's ring.
    Answer,      // Its size is 1 if the ring was opened.
    SlotFull,    // With the next part of an accepted message.
    SlotFree,
  };

  struct Header {
    Kind kind = Kind::Heartbeat;
    uint64_t tag = 0, size = 0, program = 0;
  };

  struct Frame {
    Header header;
    asio::const_buffer payload;
    Transfer* completes = nullptr;
  };

  struct Arrival {
    size_t size = 0;
    uint64_t program = 0;
    std::string bytes;  // Unless it is only offered.
  };

  // What waits under one tag.
  struct Queues {
    std::deque<Transfer*> offered, posted, accepted;
    std::deque<Arrival> arrived;
  };

  asio::awaitable<void> read_all();
  asio::awaitable<void> read_payload(Header header);
  asio::awaitable<void> write_all();
  void match(Queues& queues);
  void fill_slots();
  void empty_slot(Queues& queues, size_t size);
  void send(Frame frame);
  void end(const std::string& reason);
  void lose_transfers();

  asio::ip::tcp::socket socket_;
  Handlers handlers_;
  std::map<uint64_t, Queues> by_tag_;
  std::deque<Frame> outbox_;
  std::unique_ptr<Ring> invited_, ring_out_, ring_in_;  // The first becomes the second.
  std::deque<Transfer*> for_the_ring_;
  size_t free_slots_ = Ring::kSlots;
  size_t bytes_out_ = 0, bytes_in_ = 0;  // Of the messages that are going through the rings.
  std::string notice_;
  bool is_writing_ = false, is_leaving_ = false, has_ended_ = false, has_heard_ = true;
};

}  // namespace kermes::runtime::tcp
