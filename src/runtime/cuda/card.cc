#include "runtime/cuda/card.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "runtime/cuda/context.h"

namespace kermes::runtime::cuda {
namespace {

int query(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check(library().cuDeviceGetAttribute(&value, attribute, device), "cuDeviceGetAttribute");
  return value;
}

// The newest row of the table that is no newer than the card: PTX also serves all later ones.
kernel::Gpu describe_gpu(const Card& card) {
  int capability = 10 * query(card.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   query(card.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  std::span<const kernel::Gpu> rows = kernel::known_gpus();
  for (int older = capability; older > 0; --older) {
    auto row = std::ranges::find(rows, cat("sm_", older), &kernel::Gpu::name);
    if (row == rows.end()) continue;
    kernel::Gpu gpu = *row;
    gpu.compute_units = query(card.device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu.memory_gib = static_cast<int>(std::lround(std::ldexp(card.memory_bytes, -30)));
    gpu.shared_bytes = std::min<int64_t>(
        gpu.shared_bytes,
        query(card.device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    return gpu;
  }
  unimplemented(card.product, " is an sm_", capability, ", and Kermes needs sm_70 or later");
}

}  // namespace

bool is_card_on_bus() {
  std::error_code none;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", none)) {
    std::string vendor, kind;
    std::ifstream(device.path() / "vendor") >> vendor;
    std::ifstream(device.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;
  }
  return false;
}

int count_cards() {
  int count = 0;
  check(library().cuDeviceGetCount(&count), "cuDeviceGetCount");
  return count;
}

Card inspect_card(int number) {
  const Library& cuda = library();
  Card card;
  std::array<char, 256> product{};
  size_t memory_bytes = 0;
  check(cuda.cuDeviceGet(&card.device, number), "cuDeviceGet");
  check(cuda.cuDeviceGetName(product.data(), product.size() - 1, card.device), "cuDeviceGetName");
  check(cuda.cuDeviceTotalMem(&memory_bytes, card.device), "cuDeviceTotalMem");
  card.product = product.data();
  card.memory_bytes = static_cast<int64_t>(memory_bytes);
  card.gpu = describe_gpu(card);
  return card;
}

}  // namespace kermes::runtime::cuda
