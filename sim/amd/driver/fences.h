// Finds reads of data that the packets' fences have not made visible.
//
// By the HSA rules a kernel sees what an earlier kernel wrote only after a release fence on the
// writer's side and then an acquire fence on its own, both of agent scope or wider on one card and
// of system scope otherwise. A copy engine counts as another agent that fences each of its copies.
//
// Each write is stamped with a time, and each card knows up to which time it has released its own
// writes and acquired those of each other agent. Coherent (fine-grained) memory is left alone,
// since a kernel may order its accesses to it with fences of its own.
//
// Thread-safe.
#pragma once

#include <hsa/hsa.h>

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "driver/memory.h"

namespace kermes::sim {

class Fences {
 public:
  // Agents are the GPUs by index, and this one for all copy engines.
  static constexpr size_t kCopyEngine = kMaxCards;
  using Times = std::array<uint64_t, kMaxCards + 1>;  // one for each agent

  // One kernel launch or one copy.
  struct Operation {
    size_t agent = 0;
    uint64_t time = 0;
    uint32_t author = 0;
    Times visible = {};
    bool sees_everything = false;  // so its reads need no checking
  };

  static Pages new_record(uint64_t buffer_bytes);

  void acquire(size_t gpu, hsa_fence_scope_t scope);
  void release(size_t gpu, hsa_fence_scope_t scope);
  // `description` names the operation in the reports on later ones.
  Operation begin(size_t agent, const std::string& description);

  // The range must lie in `buffer`.
  static void write(const Operation& writer, const Buffer& buffer, uint64_t address, uint64_t size);
  // What the reader lacks to see the range, if anything.
  std::optional<std::string> read(const Operation& reader, const Buffer& buffer, uint64_t address,
                                  uint64_t size);

 private:
  struct Author {
    size_t agent;
    std::string description;
    auto operator<=>(const Author&) const = default;
  };

  std::string explain(const Operation& reader, const Author& author, uint64_t time) const;

  std::mutex mutex_;
  uint64_t now_ = 0;
  Times latest_ = {};
  Times released_to_agent_ = {};
  Times released_to_system_ = {};
  std::array<Times, kMaxCards> acquired_ = {};
  std::map<Author, uint32_t> author_ids_;
  std::vector<const Author*> authors_;
};

}  // namespace kermes::sim
