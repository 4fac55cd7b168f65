// The key-value store that a caller lends to PJRT_Client_Create, as callbacks.
#pragma once

#include <pjrt_c_api.h>

#include "runtime/collectives/cluster.h"

namespace kermes::pjrt {

class CallersStore final : public runtime::KeyValueStore {
 public:
  explicit CallersStore(const PJRT_Client_Create_Args& args) : args_(args) {}

  void put(const std::string& key, const std::string& value) override;
  std::string get(const std::string& key, std::chrono::milliseconds longest_wait) override;
  bool has(const std::string& key) override;  // False if the caller has no way to ask.

 private:
  void require_callbacks() const;

  const PJRT_Client_Create_Args& args_;
};

}  // namespace kermes::pjrt
