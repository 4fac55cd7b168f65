#include "runtime/hsa/timer.h"

namespace kermes::runtime::hsa {

std::vector<Interval> Timer::time(Queue& queue, Copier& copier,
                                  const std::vector<Command>& commands,
                                  std::span<void* const> addresses) {
  std::vector<size_t> bounds = {0};  // Of each command's packets.
  for (const Command& command : commands) {
    size_t packet = bounds.back();
    for (Piece piece : copier.pieces(command)) {
      piece.packet.completion_signal = pending_signal(packet++);
      queue.dispatch(piece.packet, piece.arguments(command.arguments(addresses)),
                     piece.argument_bytes);
    }
    bounds.push_back(packet);
  }
  queue.synchronize();

  std::vector<Interval> intervals;
  auto seconds = [origin = ticks(0).start](uint64_t tick) {
    return static_cast<double>(static_cast<int64_t>(tick - origin)) / library().ticks_per_second;
  };
  for (size_t i = 0; i < commands.size(); ++i) {
    auto first = ticks(bounds[i]);
    auto last = bounds[i + 1] - bounds[i] == 1 ? first : ticks(bounds[i + 1] - 1);
    intervals.push_back({seconds(first.start), seconds(last.end)});
  }
  return intervals;
}

hsa_signal_t Timer::pending_signal(size_t packet) {
  if (packet == signals_.size()) signals_.emplace_back();
  Signal& signal = signals_[packet];
  // With only the card to wait for it, a signal raises no interrupt.
  if (!signal.get().handle) KERMES_HSA(hsa_signal_create, 0, 1, &card_.agent, signal.receiver());
  library().hsa_signal_store_screlease(signal.get(), 1);
  return signal.get();
}

hsa_amd_profiling_dispatch_time_t Timer::ticks(size_t packet) const {
  hsa_amd_profiling_dispatch_time_t time{};
  KERMES_HSA(hsa_amd_profiling_get_dispatch_time, card_.agent, signals_[packet].get(), &time);
  return time;
}

}  // namespace kermes::runtime::hsa
