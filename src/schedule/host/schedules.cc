#include "schedule/host/schedules.h"

#include "schedule/resident.h"
#include "schedule/schedule.h"
#include "support/error.h"

namespace kermes::schedule {

namespace host {
namespace {

void write(Context c) {
  switch (c.fusion.anchor) {
    case plan::Anchor::Loop:
      return loop(c);
    case plan::Anchor::RowReduction:
      return row_reduction(c);
    case plan::Anchor::Reduction:
      return reduction(c);
    case plan::Anchor::Contraction:
      return contraction(c);
    case plan::Anchor::Attention:
      return attention(c);
    case plan::Anchor::AttentionGradient:
      return attention_gradient(c);
    case plan::Anchor::Scan:
      return scan(c);
    case plan::Anchor::Sort:
      return sort(c);
    case plan::Anchor::Fourier:
      return fourier(c);
    case plan::Anchor::Update:
      return update(c);
    case plan::Anchor::Scatter:
      return scatter(c);
    case plan::Anchor::Bundle:
      internal_error("a launch costs the host too little to plan Bundles for it");
    case plan::Anchor::Lapack:
      internal_error("a call to LAPACK has no kernel");
    case plan::Anchor::Resident:
      internal_error("a Resident within a Resident");
  }
}

// Threads take whole items, so the fusions within are written for one.
void resident(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
              const kernel::Cpu& cpu) {
  ResidentWriter writer(b, fusion, arguments);
  kernel::Cpu core = cpu;
  core.threads = 1;
  int64_t groups = writer.resident().groups;
  // The host's scatters are not atomic.
  bool is_parallel = writer.resident().concurrency == plan::Concurrency::Any;
  parallel_for(b, groups, is_parallel ? std::min<int64_t>(groups, cpu.threads) : 1,
               [&](const Index& item) {
                 writer.write(item, [&](const plan::Fusion& step, const Arguments& arrays) {
                   write({b, step, arrays, core});
                 });
               });
}

}  // namespace
}  // namespace host

kernel::Kernel for_host(const plan::Fusion& fusion, const kernel::Cpu& cpu) {
  kernel::Builder b(fusion.name, ir::ElementType::I64);
  Arguments arguments = declare_arguments(b, fusion);
  if (fusion.anchor == plan::Anchor::Resident) {
    host::resident(b, fusion, arguments, cpu);
  } else {
    host::write({b, fusion, arguments, cpu});
  }
  return b.finish();
}

// A thread wants a kilobyte or so of each row to itself.
int64_t parallel_results(const kernel::Cpu& cpu) {
  return cpu.threads == 1 ? 1 : 256 * cpu.threads;
}

}  // namespace kermes::schedule
