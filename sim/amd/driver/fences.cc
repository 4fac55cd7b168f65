#include "driver/fences.h"

#include <algorithm>

#include "driver/fault.h"

namespace kermes::sim {
namespace {

constexpr uint64_t kLineBytes = 64;

// The last operation that wrote to a line. Forgetting the ones before it can miss a fault, but
// never invents one.
struct Line {
  uint64_t bytes;  // a bit for each
  uint64_t time : 40;
  uint64_t agent : 5;
  uint64_t author : 19;
};

// Calls visit(line, its bytes in the range, the first one's address) until that returns false.
template <typename Visit>
void for_each_line(const Buffer& buffer, uint64_t address, uint64_t size, Visit visit) {
  if (!buffer.writes) return;
  Line* lines = reinterpret_cast<Line*>(buffer.writes.get());
  for (uint64_t offset = address - buffer.base, end = offset + size; offset < end;) {
    const uint64_t first = offset % kLineBytes;
    const uint64_t count = std::min(kLineBytes - first, end - offset);
    const uint64_t bytes = ~uint64_t{0} >> (kLineBytes - count) << first;
    if (!visit(lines[offset / kLineBytes], bytes, buffer.base + offset)) return;
    offset += count;
  }
}

}  // namespace

Pages Fences::new_record(uint64_t buffer_bytes) {
  return map_zeros(buffer_bytes / kLineBytes * sizeof(Line));
}

void Fences::acquire(size_t gpu, hsa_fence_scope_t scope) {
  if (scope == HSA_FENCE_SCOPE_NONE) return;
  const std::lock_guard lock(mutex_);
  if (scope == HSA_FENCE_SCOPE_SYSTEM) acquired_[gpu] = released_to_system_;
  acquired_[gpu][gpu] = released_to_agent_[gpu];
}

void Fences::release(size_t gpu, hsa_fence_scope_t scope) {
  if (scope == HSA_FENCE_SCOPE_NONE) return;
  const std::lock_guard lock(mutex_);
  released_to_agent_[gpu] = latest_[gpu];
  if (scope == HSA_FENCE_SCOPE_SYSTEM) released_to_system_[gpu] = latest_[gpu];
}

Fences::Operation Fences::begin(size_t agent, const std::string& description) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = author_ids_.try_emplace({agent, description}, authors_.size());
  if (added) authors_.push_back(&entry->first);

  Operation operation{.agent = agent, .time = ++now_, .author = entry->second};
  operation.visible = agent == kCopyEngine ? released_to_system_ : acquired_[agent];
  operation.sees_everything = operation.visible == latest_;
  latest_[agent] = now_;
  if (agent == kCopyEngine) released_to_system_[agent] = now_;
  return operation;
}

void Fences::write(const Operation& writer, const Buffer& buffer, uint64_t address, uint64_t size) {
  for_each_line(buffer, address, size, [&](Line& line, uint64_t bytes, uint64_t) {
    line = {line.time == writer.time ? line.bytes | bytes : bytes, writer.time, writer.agent,
            writer.author};
    return true;
  });
}

std::optional<std::string> Fences::read(const Operation& reader, const Buffer& buffer,
                                        uint64_t address, uint64_t size) {
  if (reader.sees_everything) return std::nullopt;
  std::optional<std::string> problem;
  for_each_line(buffer, address, size, [&](Line line, uint64_t bytes, uint64_t start) {
    if (!(line.bytes & bytes) || line.time == reader.time) return true;
    if (line.time <= reader.visible[line.agent]) return true;
    const std::lock_guard lock(mutex_);
    problem = "reads " + hex(start) + explain(reader, *authors_[line.author], line.time);
    return false;
  });
  return problem;
}

std::string Fences::explain(const Operation& reader, const Author& author, uint64_t time) const {
  const bool same_card = author.agent == reader.agent;
  const bool released =
      time <= (same_card ? released_to_agent_ : released_to_system_)[author.agent];
  return ", which " + author.description + " wrote, with no " + (released ? "acquire" : "release") +
         " fence of " + (same_card ? "agent" : "system") + " scope between them";
}

}  // namespace kermes::sim
