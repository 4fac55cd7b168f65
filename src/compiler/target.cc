#include "compiler/target.h"

#include "codegen/amdgpu/compile.h"
#include "codegen/host/compile.h"
#include "codegen/nvptx/compile.h"
#include "compiler/checksum.h"
#include "cost/model.h"
#include "kernel/matrix.h"
#include "plan/rematerialise.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace kermes::compiler {

Target Target::named(std::string_view name) {
  return name == "host" ? Target(codegen::host::detect_cpu()) : Target(kernel::find_gpu(name));
}

std::string Target::processor() const {
  if (gpu()) return gpu()->name;
  return cat("host ", cpu().name, " with features ", checksum(cpu().features));
}

std::string Target::tuning() const {
  if (gpu()) return cat(gpu()->compute_units, " compute units, ", gpu()->shared_bytes, " shared");
  return cat(cpu().threads, " threads, ", cpu().l2_bytes, " bytes of L2");
}

passes::Options Target::pass_options(bool deterministic) const {
  // The host applies a scatter's updates in order, with no atomics.
  if (!gpu()) return {.parallel_results = schedule::parallel_results(cpu())};
  passes::Options options{.parallel_results = schedule::parallel_results(*gpu()),
                          .launches_are_costly = true,
                          .scatters_contend = true,
                          .orders_scatters = deterministic};
  options.product_seconds = [card = *gpu()](const ir::ProductSizes& sizes, int64_t parts) {
    return schedule::product_seconds(sizes, parts, card);
  };
  options.attention_fit = [card = *gpu()](const ir::AttentionSizes& sizes) {
    return schedule::attention_fit(sizes, card);
  };
  for (const auto& row : matrix_instructions(*gpu())) options.dot_types.push_back(row.operand);
  return options;
}

plan::Plan Target::plan(const ir::Program& optimized) const {
  if (!gpu()) return plan::make_plan(optimized);
  plan::Options options{.bundle_small_loops = true, .offloads = true, .pads_in_products = true};
  options.loop_seconds = [this](double bytes, double instructions) {
    return cost::loop_seconds(bytes, instructions, *gpu());
  };
  options.stays_in_registers = [this](const ir::Op& resident) {
    return schedule::stays_in_registers(resident, *gpu());
  };
  if (gpu()->memory_gib == 0) return plan::make_plan(optimized, options);
  // The driver and the program's caller need some too.
  return plan::make_plan_within((int64_t{gpu()->memory_gib} << 30) / 20 * 19, optimized, options);
}

int Target::choices(const plan::Fusion& fusion) const {
  return gpu() ? schedule::gpu_choices(fusion, *gpu()) : 1;
}

kernel::Kernel Target::schedule(const plan::Fusion& fusion, int choice) const {
  if (gpu()) return schedule::for_gpu(fusion, *gpu(), choice);
  return schedule::for_host(fusion, cpu());
}

Binary Target::generate(const kernel::Kernel& kernel, const codegen::Dump& dump) const {
  Binary binary{.name = kernel.name, .groups = kernel.groups, .threads = kernel.threads};
  if (gpu() && gpu()->isa == kernel::Isa::Ptx) {
    binary.code = codegen::nvptx::compile(kernel, *gpu(), dump);
    binary.scratch_bytes = codegen::nvptx::shared_bytes(kernel);
  } else if (gpu()) {
    binary.code = codegen::amdgpu::compile(kernel, *gpu(), dump);
  } else {
    codegen::host::Object object = codegen::host::compile(kernel, cpu(), dump);
    binary.code = std::move(object.file);
    binary.scratch_bytes = object.scratch_bytes;
  }
  return binary;
}

void Target::generate_together(std::span<const kernel::Kernel> kernels,
                               const codegen::Dump& dump) const {
  if (!gpu()) return codegen::host::compile_together(kernels, cpu(), dump);
  if (gpu()->isa == kernel::Isa::Ptx)
    return codegen::nvptx::compile_together(kernels, *gpu(), dump);
  codegen::amdgpu::compile_together(kernels, *gpu(), dump);
}

}  // namespace kermes::compiler
