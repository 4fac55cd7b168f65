#include "commands/explain.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compiler/compilation.h"
#include "compiler/explanation.h"
#include "plan/arena.h"
#include "runtime/executor/executable.h"
#include "runtime/executor/loader.h"
#include "support/thread_pool.h"

namespace kermes::commands {
namespace {

using Json = nlohmann::ordered_json;

// A program in text gives its own line, and then in brackets the one that it was made from.
Json source_of(const plan::Fusion& fusion) {
  if (!fusion.location) return nullptr;
  const std::string& whole = *fusion.location;
  size_t open = whole.find(" (");
  bool has_origin = open != std::string::npos && whole.ends_with(')');
  return has_origin ? whole.substr(open + 2, whole.size() - open - 3) : whole;
}

// NVIDIA's driver allocates the registers, so only an AMD kernel's assembly has these fields.
Json read_field(std::string_view assembly, std::string_view name) {
  size_t at = assembly.find(name);
  return at == assembly.npos ? Json()
                             : Json(std::stoi(std::string(assembly.substr(at + name.size(), 32))));
}

Json describe(const compiler::Item& item, const plan::Plan& plan, const compiler::Target& target) {
  const plan::Fusion* fusion = item.fusion ? &plan.fusions[*item.fusion] : nullptr;
  Json kernel = {{"name", fusion ? fusion->name : "copy"},
                 {"source", fusion ? source_of(*fusion) : Json()},
                 {"launches", item.launches},
                 {"flops", item.launches * item.flops},
                 {"bytes", item.launches * item.bytes}};
  for (const char* key : {"estimated_seconds", "limit", "workgroups", "threads", "shared_bytes",
                          "registers", "spilled_bytes", "occupancy"}) {
    kernel[key] = nullptr;
  }
  if (!item.estimate || !item.work) return kernel;
  kernel["estimated_seconds"] = item.launches * item.estimate->seconds();
  kernel["limit"] = item.estimate->limit();
  if (!fusion) return kernel;
  target.generate(target.schedule(*fusion), [&](codegen::Stage stage, std::string_view text) {
    if (stage != codegen::Stage::Assembly) return;
    kernel["registers"] = read_field(text, ".vgpr_count:");
    kernel["spilled_bytes"] = read_field(text, ".private_segment_fixed_size:");
  });
  const cost::Work& work = *item.work;
  const kernel::Gpu& gpu = *target.gpu();
  int registers = kernel["registers"].is_null() ? 0 : kernel["registers"].get<int>();
  double groups = std::min<double>(resident_groups(work, gpu, registers),
                                   double(work.groups) / gpu.compute_units);
  kernel["workgroups"] = work.groups;
  kernel["threads"] = work.threads;
  kernel["shared_bytes"] = work.shared_bytes;
  kernel["occupancy"] = groups * work.threads / gpu.capacity.threads;
  return kernel;
}

// For each buffer that a kernel makes, the first such kernel and which of its results it is.
using Makers = std::map<plan::BufferId, std::pair<const plan::Fusion*, ir::Value>>;

void find_makers(const plan::Plan& plan, const plan::Steps& steps, Makers& makers) {
  for (const auto& [action] : steps) {
    if (const auto* launch = std::get_if<plan::Launch>(&action)) {
      const plan::Fusion& fusion = plan.fusions[launch->fusion];
      size_t next = fusion.body->parameters.size();
      for (size_t i = 0; ir::Value result : fusion.body->results) {
        std::optional<int> reused = fusion.reused[i++];
        makers.try_emplace(launch->arguments[reused ? *reused : next++], &fusion, result);
      }
    } else if (const auto* loop = std::get_if<plan::While>(&action)) {
      find_makers(plan, loop->condition, makers);
      find_makers(plan, loop->body, makers);
    } else if (const auto* choice = std::get_if<plan::Case>(&action)) {
      for (const plan::Steps& branch : choice->branches) find_makers(plan, branch, makers);
    }
  }
}

Json list_peak(const plan::Plan& plan) {
  Makers makers;
  find_makers(plan, plan.steps, makers);
  std::vector<plan::BufferId> live = plan::live_at_peak(plan);
  std::ranges::stable_sort(live, std::greater(), [&](int id) { return plan.buffers[id].bytes; });
  Json arrays = Json::array();
  for (plan::BufferId id : live) {
    auto [fusion, value] = makers[id];
    arrays.push_back({{"type", to_string(fusion ? value.type() : plan.buffers[id].flat_type())},
                      {"bytes", plan.buffers[id].bytes},
                      {"kernel", fusion ? fusion->name : "copy"},
                      {"source", fusion ? source_of(*fusion) : Json()}});
  }
  return arrays;
}

}  // namespace

std::string explain(const ir::Program& program, std::string_view target_name) {
  auto target = compiler::Target::named(target_name);
  const kernel::Gpu* gpu = target.gpu();
  compiler::Compiled compiled =
      compiler::compile(target, read_options(), program, {.needs_code = false});
  const plan::Plan plan = compiled.plan;
  runtime::Footprint memory = runtime::Executable(nullptr, {std::move(compiled)}).footprint();
  compiler::Explanation found = compiler::explain(plan, gpu);
  std::ranges::stable_sort(found.items, std::greater(), [](const compiler::Item& item) {
    return item.launches * (item.estimate ? item.estimate->seconds() : item.bytes);
  });
  std::vector<Json> kernels(found.items.size());
  run_jobs(std::ssize(kernels),
           [&](int64_t i) { kernels[i] = describe(found.items[i], plan, target); });
  Json report = {
      {"target", target.name()},
      {"compute_units", gpu ? Json(gpu->compute_units) : Json()},
      {"launches", found.launches},
      {"flops", found.flops},
      {"bytes", found.bytes},
      {"estimated_seconds", found.seconds ? Json(*found.seconds) : Json()},
      {"depends_on_data", found.depends_on_data},
      {"communicates", found.communicates},
      {"is_endless", found.is_endless},
      {"peak_memory_bytes", memory.peak()},
      {"argument_bytes", memory.arguments},
      {"result_bytes", memory.results - memory.aliased},
      {"temporary_bytes", memory.temporaries},
      {"card_memory_bytes", gpu && gpu->memory_gib ? Json(int64_t{gpu->memory_gib} << 30) : Json()},
      {"kernels", kernels},
      {"live_at_peak", list_peak(plan)}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace kermes::commands
