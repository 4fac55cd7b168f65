#include "runtime/collectives/tcp/transport.h"

#include <unistd.h>

#include <algorithm>
#include <list>
#include <map>

#include "runtime/backend.h"
#include "runtime/collectives/tcp/network.h"
#include "runtime/stream.h"

namespace kermes::runtime::tcp {
namespace {

// One piece crosses the network while the next is copied from or to the card. Pieces also bound
// the host's memory for staging, and how long a heartbeat waits behind data.
constexpr int64_t kPieceBytes = 4 << 20;
constexpr size_t kPiecesUnderWay = 2;

struct Piece {
  Transfer transfer;
  char* address = nullptr;  // On the device.
  std::unique_ptr<char[]> staging;
};

// All that goes one way between two devices. No lane waits for another, so none can deadlock.
struct Lane {
  std::list<Piece> waiting, under_way;
};

class Exchange {
 public:
  Exchange(Network& network, Device& device, uint64_t program)
      : network_(network), device_(device), program_(program) {}

  // A message always ends in a short piece, if need be an empty one, so that a sender and a
  // receiver that disagree on its size also disagree on some piece's.
  void add(const Message& message, const Transfer& route) {
    if (message.bytes == 0) return;
    for (int64_t at = 0; at <= message.bytes; at += kPieceBytes) {
      Piece& piece = lanes_[{route.is_send, route.tag}].waiting.emplace_back(
          Piece{route, static_cast<char*>(message.address) + at});
      piece.transfer.size = std::min(kPieceBytes, message.bytes - at);
      piece.transfer.program = program_;
    }
  }

  void run() {
    while (true) {
      std::vector<Lane*> busy;
      std::vector<const Transfer*> oldest;
      for (auto& [key, lane] : lanes_) {
        while (!lane.waiting.empty() && lane.under_way.size() < kPiecesUnderWay) start_next(lane);
        if (lane.under_way.empty()) continue;
        busy.push_back(&lane);
        oldest.push_back(&lane.under_way.front().transfer);
      }
      if (busy.empty()) return;
      auto look_up = [this] { device_.stream().throw_if_stopped(); };
      for (size_t i : network_.wait(oldest, look_up)) finish_oldest(*busy[i]);
    }
  }

 private:
  void start_next(Lane& lane) {
    lane.under_way.splice(lane.under_way.end(), lane.waiting, lane.waiting.begin());
    auto& [transfer, address, staging] = lane.under_way.back();
    // Linux refuses a card's address even for no bytes.
    transfer.bytes = transfer.size > 0 ? address : nullptr;
    if (!device_.info().is_host && transfer.size > 0) {
      staging = std::make_unique_for_overwrite<char[]>(transfer.size);
      transfer.bytes = staging.get();
      if (transfer.is_send) device_.backend().read(staging.get(), address, transfer.size);
    }
    network_.start(transfer);
  }

  void finish_oldest(Lane& lane) {
    auto& [transfer, address, staging] = lane.under_way.front();
    if (staging && !transfer.is_send)
      device_.backend().write(address, staging.get(), transfer.size);
    lane.under_way.pop_front();
  }

  Network& network_;
  Device& device_;
  const uint64_t program_;
  std::map<std::pair<bool, uint64_t>, Lane> lanes_;  // Receives come first.
};

uint64_t tag(uint64_t from, uint64_t to) { return from << 32 | to; }

}  // namespace

Transport::Transport(const Options& options)
    : network_(new Network(options), [owner = getpid()](Network* network) {
        if (getpid() == owner) delete network;  // A forked child has no thread to wait for.
      }) {}

const Address& Transport::address() const { return network_->address(); }

void Transport::connect(std::span<const Address> addresses, std::vector<int> processes) {
  processes_ = std::move(processes);
  network_->connect(addresses);
}

void Transport::exchange(Device& device, int id, uint64_t program, std::span<const Message> sends,
                         std::span<const Message> receives) {
  auto process_of = [&](int peer) {
    KERMES_CHECK(peer >= 0 && peer < std::ssize(processes_) && processes_[peer] != processes_[id]);
    return processes_[peer];
  };
  Exchange exchange(*network_, device,
                    program);  // Its pieces must outlive the network's use of them.
  try {
    for (const Message& m : receives) exchange.add(m, {process_of(m.peer), tag(m.peer, id), false});
    for (const Message& m : sends) exchange.add(m, {process_of(m.peer), tag(id, m.peer), true});
    exchange.run();
  } catch (const Error& error) {
    abort(error);
    throw;
  } catch (const std::exception& error) {
    abort({ErrorCode::Internal, error.what()});
    throw;
  }
}

void Transport::abort(const Error& reason) { network_->close(reason, Network::Peers::Tell); }

}  // namespace kermes::runtime::tcp
