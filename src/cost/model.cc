#include "cost/model.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"

namespace kermes::cost {
namespace {

// Over 16 lanes of PCIe 4, as rocm-bandwidth-test reports for an RX 7900 XTX.
constexpr double kHostBytesPerSecond = 28e9;

// Beside f32, where the table has no rate.
constexpr int kSlowF64 = 32, kMatrixCoreGain = 2;

}  // namespace

double operations_per_cycle(const kernel::Gpu& gpu, ir::ElementType operand) {
  using enum ir::ElementType;
  const kernel::PeakOperations& peak = gpu.peak;
  if (byte_size(operand) == 8) return peak.f64 ? peak.f64 : double(peak.f32) / kSlowF64;
  if (byte_size(operand) == 4) return peak.f32;
  int known = operand == F16 ? peak.f16 : operand == BF16 ? peak.bf16 : peak.i8;
  return known ? known : peak.f32 * kMatrixCoreGain;
}

int resident_groups(const Work& work, const kernel::Gpu& gpu, int registers_per_thread) {
  int64_t threads = round_up(work.threads, gpu.wave_size), most = gpu.capacity.threads / threads;
  if (work.shared_bytes) most = std::min(most, gpu.shared_bytes / work.shared_bytes);
  if (registers_per_thread)
    most = std::min(most, gpu.capacity.registers / (registers_per_thread * threads));
  return static_cast<int>(std::max<int64_t>(most, 1));
}

// They overlap, but not perfectly: two that are equal take 1.4 times as long as one.
double Estimate::seconds() const {
  return launch + std::hypot(std::hypot(arithmetic, fetching), waiting, memory);
}

std::string_view Estimate::limit() const {
  using Part = std::pair<double, std::string_view>;
  return std::max({Part{launch, "launch"}, Part{arithmetic, "arithmetic"}, Part{fetching, "caches"},
                   Part{waiting, "latency"}, Part{memory, "memory"}})
      .second;
}

// The busiest compute unit sets the time, so a last wave of few workgroups costs as much as any.
Estimate estimate(const Work& work, const kernel::Gpu& gpu) {
  const kernel::GpuTiming& timing = gpu.timing;
  int64_t groups = ceil_div(work.groups, gpu.compute_units);
  int64_t turns = ceil_div(groups, resident_groups(work, gpu));
  double cycle = 1e-6 / gpu.clock_mhz;
  double from_memory = 1e9 * gpu.gigabytes_per_second * timing.share_of_bandwidth;
  double from_cache =
      std::max(from_memory, gpu.compute_units * timing.cache_bytes_per_cycle / cycle);
  return {.launch = 1e-6 * timing.launch_microseconds,
          .arithmetic = cycle * groups * work.arithmetic_cycles / timing.share_of_peak,
          .fetching = cycle * groups * work.fetched_bytes / timing.fetch_bytes_per_cycle,
          .waiting = cycle * turns * work.waits * timing.wait_cycles,
          .memory = (work.memory_bytes - work.cached_bytes) / from_memory +
                    work.cached_bytes / from_cache + work.host_bytes / kHostBytesPerSecond};
}

double loop_seconds(double bytes, double instructions, const kernel::Gpu& gpu) {
  double units = gpu.compute_units;
  // A multiply-add is two operations, and takes the time of any simple instruction.
  return estimate({.groups = gpu.compute_units,
                   .arithmetic_cycles = 2 * instructions / units / gpu.peak.f32,
                   .fetched_bytes = bytes / units,
                   .memory_bytes = bytes},
                  gpu)
      .seconds();
}

}  // namespace kermes::cost
