#include "runtime/hsa/packets.h"

#include <algorithm>

namespace kermes::runtime::hsa {
namespace {

// Each command is in the earliest level that it can be, so there are as few as there can be.
std::vector<std::vector<const Command*>> in_levels(const std::vector<Command>& commands) {
  std::vector<std::vector<const Command*>> levels;
  std::vector<size_t> wave_of;
  for (const Command& command : commands) {
    size_t level = 0;
    for (int earlier : command.after) level = std::max(level, wave_of[earlier] + 1);
    if (level == levels.size()) levels.emplace_back();
    levels[level].push_back(&command);
    wave_of.push_back(level);
  }
  return levels;
}

}  // namespace

Packets::Packets(Queue& queue, Copier& copier, const std::vector<Command>& commands)
    : queue_(queue) {
  for (const std::vector<const Command*>& level : in_levels(commands)) {
    bool is_first = true;
    for (const Command* command : level) {
      for (const Piece& piece : copier.pieces(*command)) {
        // ROCr may have to replace the queue's scratch memory, so no other kernel may be using it.
        bool needs_scratch = piece.packet.private_segment_size > 0;
        add(*command, piece, std::exchange(is_first, false) || needs_scratch);
      }
    }
  }
}

void Packets::add(const Command& command, const Piece& piece, bool waits) {
  size_t slots = Queue::argument_slots(command.buffers.size(), piece.argument_bytes);
  if (trains_.empty() || trains_.back().slots.size() + slots > Queue::kMostSlots) {
    trains_.emplace_back();
  }
  Train& train = trains_.back();
  size_t slot = train.slots.size();
  train.slots.resize(slot + slots);
  train.dispatches.push_back({piece.packet, slot, waits});
  for (plan::BufferId buffer : command.buffers) {
    train.arguments.push_back({slot++, buffer, piece.offset});
  }
}

void Packets::submit(std::span<void* const> addresses) {
  for (Train& train : trains_) {
    for (auto [slot, buffer, offset] : train.arguments) {
      train.slots[slot] = static_cast<char*>(addresses[buffer]) + offset;
    }
    queue_.dispatch(train.dispatches, train.slots);
  }
}

}  // namespace kermes::runtime::hsa
