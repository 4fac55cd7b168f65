#include "driver/topology.h"

#include <linux/kfd_sysfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <initializer_list>

#include "driver/save_area.h"

namespace kermes::sim {
namespace {

using Files = std::map<std::string, std::string>;

// HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED. With it, ROCr asks for a queue's errors as exceptions.
constexpr uint32_t kDebugFirmware = 1 << 29;

std::string properties(std::initializer_list<std::pair<const char*, uint64_t>> entries) {
  std::string text;
  for (const auto& [name, value] : entries) {
    text.append(name).append(" ").append(std::to_string(value)).append("\n");
  }
  return text;
}

std::string node_path(size_t node) { return "/topology/nodes/" + std::to_string(node); }

struct LinkKind {
  uint32_t type, weight, megabytes_per_second;
};

constexpr LinkKind kPcie = {HSA_IOLINK_TYPE_PCIEXPRESS, 20, 32000};
constexpr LinkKind kPcieByCpu = {kPcie.type, 2 * kPcie.weight, kPcie.megabytes_per_second};
constexpr LinkKind kXgmi = {HSA_IOLINK_TYPE_XGMI, 15, 64000};

// One of a node's folders of links.
struct Links {
  void add(size_t to, const LinkKind& kind) {
    files[node_path(from) + '/' + folder + '/' + std::to_string(count++) + "/properties"] =
        properties({{"type", kind.type},
                    {"node_from", from},
                    {"node_to", to},
                    {"weight", kind.weight},
                    {"max_bandwidth", kind.megabytes_per_second},
                    {"flags", HSA_IOLINK_FLAGS_ENABLED}});
  }

  Files& files;
  size_t from;
  const char* folder;
  size_t count = 0;
};

std::string cache(const Card& card, uint64_t first_simd, uint32_t level, uint32_t kib) {
  return properties({{"processor_id_low", first_simd},
                     {"level", level},
                     {"size", kib},
                     {"cache_line_size", card.unit.cache_line_bytes},
                     {"type", HSA_CACHE_TYPE_DATA | HSA_CACHE_TYPE_HSACU}}) +
         "sibling_map 1\n";
}

std::string count_of_p2p_links(const Machine& machine, size_t count) {
  return machine.lists_pcie_peers ? properties({{"p2p_links_count", count}}) : "";
}

// From CDNA3 on, later firmware lets ROCr take scratch memory back at any time, which is not
// simulated.
uint32_t firmware_version(const Card& card) {
  return card.target_version() >= 90400 && card.target_version() < 100000 ? 23 : 550;
}

void add_cpu(Files& files, const Machine& machine) {
  // The driver links the CPU to a card only if its BAR is large (kfd_crat.c).
  const size_t gpus = machine.large_bar ? machine.cards.size() : 0;
  const std::string node = node_path(0);
  files[node + "/gpu_id"] = "0\n";
  files[node + "/name"] = "\n";
  files[node + "/properties"] = properties({{"cpu_cores_count", get_nprocs()},
                                            {"simd_count", 0},
                                            {"mem_banks_count", 1},
                                            {"caches_count", 0},
                                            {"io_links_count", gpus},
                                            {"cpu_core_id_base", 0},
                                            {"gfx_target_version", 0}});
  files[node + "/properties"] += count_of_p2p_links(machine, 0);
  files[node + "/mem_banks/0/properties"] =
      properties({{"heap_type", HSA_MEM_HEAP_TYPE_SYSTEM},
                  {"size_in_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}});
  Links links{files, 0, "io_links"};
  for (size_t gpu = 0; gpu < gpus; ++gpu) links.add(gpu + 1, kPcie);
}

void add_gpu(Files& files, const Machine& machine, size_t gpu) {
  const Card& card = *machine.cards[gpu];
  const std::string node = node_path(gpu + 1);
  const uint64_t first_simd = 0x80001000 + gpu * 0x1000;
  const uint32_t target_version = machine.target_version_of(gpu);
  const uint32_t arrays = card.shader_engines * card.arrays_per_engine;
  // With no claim to shared virtual memory, ROCr pins host memory at a GPU address of its own.
  // That is the stricter case: code that passes a host pointer to the card faults.
  const uint32_t capability = HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT |
                              (card.unit.sram_ecc ? HSA_CAP_SRAM_EDCSUPPORTED : 0) | kDebugFirmware;

  Links direct{files, gpu + 1, "io_links"}, indirect{files, gpu + 1, "p2p_links"};
  direct.add(0, kPcie);
  for (size_t peer = 0; peer < machine.cards.size(); ++peer) {
    if (peer == gpu) continue;
    if (machine.link(gpu, peer) == Link::Xgmi) direct.add(peer + 1, kXgmi);
    if (machine.link(gpu, peer) == Link::Pcie) indirect.add(peer + 1, kPcieByCpu);
  }

  files[node + "/gpu_id"] = std::to_string(kFirstGpuId + gpu) + '\n';
  files[node + "/name"] = std::string(card.target) + " (simulated)\n";
  files[node + "/properties"] =
      properties({{"cpu_cores_count", 0},
                  {"simd_count", card.compute_units * card.unit.simds},
                  {"mem_banks_count", 1},
                  {"caches_count", 2},
                  {"io_links_count", direct.count},
                  {"simd_id_base", first_simd},
                  {"max_waves_per_simd", card.unit.waves_per_simd},
                  {"lds_size_in_kb", card.unit.lds_kib},
                  {"wave_front_size", card.unit.wave_size},
                  {"array_count", arrays},
                  {"simd_arrays_per_engine", card.arrays_per_engine},
                  {"cu_per_simd_array", (card.compute_units + arrays - 1) / arrays},
                  {"simd_per_cu", card.unit.simds},
                  {"max_slots_scratch_cu", 32},
                  {"gfx_target_version", target_version},
                  {"vendor_id", 0x1002},
                  {"device_id", card.pci_device},
                  {"location_id", (gpu + 1) << 8},
                  {"drm_render_minor", kFirstRenderMinor + gpu},
                  {"hive_id", machine.hive_of(gpu)},
                  {"num_sdma_engines", 2},
                  {"num_sdma_xgmi_engines", card.unit.xgmi_engines},
                  {"num_sdma_queues_per_engine", 8},
                  {"num_cp_queues", 24},
                  {"max_engine_clk_fcompute", card.clock_mhz},
                  {"fw_version", firmware_version(card)},
                  {"capability", capability},
                  {"unique_id", kFirstGpuId + gpu},
                  {"num_xcc", card.dies}});
  files[node + "/properties"] += count_of_p2p_links(machine, indirect.count);
  if (machine.setup.checks_save_area) {
    const SaveAreaSizes sizes = save_area_sizes(card, target_version);
    files[node + "/properties"] += properties(
        {{"cwsr_size", sizes.total_bytes}, {"ctl_stack_size", sizes.control_stack_bytes}});
  }
  files[node + "/mem_banks/0/properties"] =
      properties({{"heap_type",
                   machine.large_bar ? HSA_MEM_HEAP_TYPE_FB_PUBLIC : HSA_MEM_HEAP_TYPE_FB_PRIVATE},
                  {"size_in_bytes", machine.memory_of(gpu)}});
  files[node + "/caches/0/properties"] = cache(card, first_simd, 1, card.unit.l1_kib);
  files[node + "/caches/1/properties"] = cache(card, first_simd, 2, card.l2_kib);
}

}  // namespace

Files topology_files(const Machine& machine) {
  Files files;
  files["/topology/generation_id"] = "1\n";
  files["/topology/system_properties"] =
      properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}});
  add_cpu(files, machine);
  for (size_t gpu = 0; gpu < machine.cards.size(); ++gpu) add_gpu(files, machine, gpu);
  return files;
}

}  // namespace kermes::sim
