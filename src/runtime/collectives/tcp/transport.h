// The transport over TCP, which knows only the host: a card's bytes are staged there, in pieces.
#pragma once

#include <memory>
#include <vector>

#include "runtime/collectives/tcp/address.h"
#include "runtime/collectives/transport.h"
#include "support/options.h"

namespace kermes::runtime::tcp {

class Network;

class Transport final : public runtime::Transport {
 public:
  explicit Transport(const Options& options);  // Starts to listen.

  const Address& address() const;
  // Takes every process's address, and every device's process. Waits for the others to call it.
  void connect(std::span<const Address> addresses, std::vector<int> processes);

  void exchange(Device& device, int id, uint64_t program, std::span<const Message> sends,
                std::span<const Message> receives) override;
  void abort(const Error& reason) override;

 private:
  std::shared_ptr<Network> network_;
  std::vector<int> processes_;
};

}  // namespace kermes::runtime::tcp
