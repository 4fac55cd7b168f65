// The processes that work together. They find each other through the caller's key-value store.
#pragma once

#include <chrono>

#include "runtime/collectives/transport.h"
#include "runtime/device.h"

namespace kermes::runtime {

// Shared by all the processes. Its failures are thrown.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;

  virtual void put(const std::string& key, const std::string& value) = 0;
  virtual std::string get(const std::string& key, std::chrono::milliseconds longest_wait) = 0;
  virtual bool has(const std::string& key) = 0;  // Does not wait.
};

struct Cluster {
  struct Member {
    int process = 0;
    std::string kind;
    std::shared_ptr<Device> device;  // Null if it is another process's.
  };

  int process = 0;
  std::vector<Member> members;           // By id: those of process 0 first.
  std::shared_ptr<Transport> transport;  // Null in a process on its own.
};

// Opens this process's devices. If `num_nodes` is above 1, waits for the others to do the same.
Cluster join_cluster(const Options& options, KeyValueStore& store);

}  // namespace kermes::runtime
