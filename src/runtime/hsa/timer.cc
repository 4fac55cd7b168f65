#include "runtime/hsa/timer.h"

namespace kermes::runtime::hsa {

Timings Timer::start(Queue& queue, Copier& copier, const std::vector<Command>& commands,
                     std::span<void* const> addresses) {
  std::vector<std::vector<hsa_signal_t>> signals;  // Of each command's packets.
  for (const Command& command : commands) {
    signals.emplace_back();
    for (Piece piece : copier.pieces(command)) {
      piece.packet.completion_signal = signals.back().emplace_back(pending_signal());
      queue.dispatch(piece.packet, piece.arguments(command.arguments(addresses)),
                     piece.argument_bytes);
    }
  }
  return [this, signals = std::move(signals)] { return collect(signals); };
}

std::vector<Interval> Timer::time(Queue& queue, Copier& copier,
                                  const std::vector<Command>& commands,
                                  std::span<void* const> addresses) {
  Timings timings = start(queue, copier, commands, addresses);
  queue.synchronize();
  std::vector<Interval> intervals = timings();
  return since(intervals[0].start, intervals);
}

std::vector<Interval> Timer::collect(const std::vector<std::vector<hsa_signal_t>>& signals) {
  std::vector<hsa_amd_profiling_dispatch_time_t> spans;
  for (const std::vector<hsa_signal_t>& packets : signals) {
    spans.push_back(ticks(packets.front()));
    if (packets.size() > 1) spans.back().end = ticks(packets.back()).end;
    std::lock_guard lock(mutex_);
    spare_.insert(spare_.end(), packets.begin(), packets.end());
  }
  uint64_t now = 0;
  KERMES_HSA(hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP, &now);
  auto seconds = [now](uint64_t tick) {
    return static_cast<double>(static_cast<int64_t>(tick - now)) / library().ticks_per_second;
  };
  std::vector<Interval> intervals;
  for (auto [start, end] : spans) intervals.push_back({seconds(start), seconds(end)});
  return intervals;
}

hsa_signal_t Timer::pending_signal() {
  std::lock_guard lock(mutex_);
  if (spare_.empty()) {
    // With only the card to wait for it, a signal raises no interrupt.
    KERMES_HSA(hsa_signal_create, 0, 1, &card_.agent, signals_.emplace_back().receiver());
    spare_.push_back(signals_.back().get());
  }
  hsa_signal_t signal = spare_.back();
  spare_.pop_back();
  library().hsa_signal_store_screlease(signal, 1);
  return signal;
}

hsa_amd_profiling_dispatch_time_t Timer::ticks(hsa_signal_t signal) const {
  hsa_amd_profiling_dispatch_time_t time{};
  KERMES_HSA(hsa_amd_profiling_get_dispatch_time, card_.agent, signal, &time);
  return time;
}

}  // namespace kermes::runtime::hsa
