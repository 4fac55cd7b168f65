// The send and receive callbacks that a client gives for one run. JAX's host callbacks are these.
#pragma once

#include <pjrt_c_api.h>

#include <span>

#include "runtime/executor/host_channels.h"

namespace kermes::pjrt {

class Callbacks final : public runtime::HostChannels {
 public:
  // `options` may be null. `device` counts those of the call.
  Callbacks(const PJRT_ExecuteOptions* options, size_t device);

  void send(int64_t channel, std::vector<char> array) override;
  std::vector<char> receive(int64_t channel, int64_t bytes) override;

 private:
  std::span<const PJRT_SendCallbackInfo> sends_;
  std::span<const PJRT_RecvCallbackInfo> receives_;
};

}  // namespace kermes::pjrt
