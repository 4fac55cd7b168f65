#include "schedule/gpu/schedules.h"

#include "ir/grid.h"
#include "plan/guards.h"
#include "schedule/gpu/block/block.h"
#include "schedule/gpu/grid_resources.h"
#include "schedule/resident.h"
#include "schedule/schedule.h"
#include "support/error.h"

namespace kermes::schedule {

namespace gpu {
namespace {

void write(Context c, int choice = 0) {
  switch (c.fusion.anchor) {
    case plan::Anchor::Loop:
      return loop(c);
    case plan::Anchor::RowReduction:
      return row_reduction(c);
    case plan::Anchor::Reduction:
      return reduction(c);
    case plan::Anchor::Contraction:
      return contraction(c, choice);
    case plan::Anchor::Attention:
      return attention(c);
    case plan::Anchor::AttentionGradient:
      return attention_gradient(c);
    case plan::Anchor::Scan:
      return scan(c);
    case plan::Anchor::Sort:
      return sort(c);
    case plan::Anchor::Bundle:
      return bundle(c);
    case plan::Anchor::Fourier:
      return fourier(c);
    case plan::Anchor::Update:
      return update(c);
    case plan::Anchor::Scatter:
      return scatter(c);
    case plan::Anchor::Lapack:
      internal_error("only the host calls LAPACK");
    case plan::Anchor::Resident:
      internal_error("a Resident within a Resident");
  }
}

// A workgroup for each item, which goes through the fusions within one after the other.
void resident(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
              const kernel::Gpu& gpu) {
  constexpr int kElementsPerThread = 4;
  ResidentWriter writer(b, fusion, arguments, [&] { b.full_barrier(); });
  int64_t wanted = largest_value(anchor_of(fusion)) / kElementsPerThread;
  int threads = std::max(gpu.wave_size, power_of_two(wanted, kGroupThreads));
  if (is_grid(anchor_of(fusion))) threads = grid_threads(writer.resident().plan, gpu);
  launch_groups(b, writer.resident().groups, threads, [&](const Index& item, const Index& thread) {
    writer.write(item, [&](const plan::Fusion& step, const Arguments& arrays) {
      write({b, step, arrays, gpu, thread});
    });
  });
}

kernel::Kernel write_kernel(const plan::Fusion& fusion, const kernel::Gpu& gpu, int choice,
                            ir::ElementType index_type) {
  kernel::Builder b(fusion.name, index_type);
  Arguments arguments = declare_arguments(b, fusion);
  std::optional<size_t> guard = plan::guard_of(fusion);
  bool is_resident = fusion.anchor == plan::Anchor::Resident;
  auto in_blocks = is_resident ? block::choose(anchor_of(fusion), gpu) : std::nullopt;
  b.when(guard ? b.load(arguments[*guard], 0) : nullptr, [&] {
    if (in_blocks) return block::write(b, fusion, arguments, gpu, *in_blocks);
    if (is_resident) return resident(b, fusion, arguments, gpu);
    write({b, fusion, arguments, gpu}, choice);
  });
  kernel::Kernel kernel = b.finish();
  if (is_resident && !in_blocks && is_grid(anchor_of(fusion))) reuse_shared_arrays(kernel);
  return kernel;
}

}  // namespace
}  // namespace gpu

// A GPU's registers have 32 bits, so indices are wider only if the range of some term needs it.
kernel::Kernel for_gpu(const plan::Fusion& fusion, const kernel::Gpu& gpu, int choice) {
  try {
    return gpu::write_kernel(fusion, gpu, choice, ir::ElementType::I32);
  } catch (const kernel::IndexOverflow&) {
    return gpu::write_kernel(fusion, gpu, choice, ir::ElementType::I64);
  }
}

int gpu_choices(const plan::Fusion& fusion, const kernel::Gpu& gpu) {
  return fusion.anchor == plan::Anchor::Contraction ? gpu::contraction_choices(fusion, gpu) : 1;
}

// One workgroup for each compute unit.
int64_t parallel_results(const kernel::Gpu& gpu) {
  return int64_t{gpu::kGroupThreads} * gpu.compute_units;
}

}  // namespace kermes::schedule
