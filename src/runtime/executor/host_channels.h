// The client's end of a program's sends and receives.
#pragma once

#include <cstdint>
#include <vector>

namespace kermes::runtime {

// Called on the thread that runs the program, while the device is free for any other work. So
// these may wait, and may use the device themselves. What they throw ends the run.
class HostChannels {
 public:
  virtual void send(int64_t channel, std::vector<char> array) = 0;
  virtual std::vector<char> receive(int64_t channel, int64_t bytes) = 0;

 protected:
  ~HostChannels() = default;
};

}  // namespace kermes::runtime
