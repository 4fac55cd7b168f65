#include "driver/render_node.h"

#include <amdgpu_drm.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "driver/pages.h"

namespace kermes::sim {
namespace {

// The caller asks for the lengths first, and then again with room for the text.
void copy_field(std::string_view text, char* to, __kernel_size_t& length) {
  if (to) text.copy(to, length);
  length = text.size();
}

void get_version(drm_version& version) {
  version.version_major = kDrmMajorVersion;
  version.version_minor = kDrmMinorVersion;
  version.version_patchlevel = 0;
  copy_field("amdgpu", version.name, version.name_len);
  copy_field("0", version.date, version.date_len);
  copy_field("AMD GPU", version.desc, version.desc_len);
}

int get_info(const Card& card, const drm_amdgpu_info& request) {
  const auto answer = [&](const auto& value) {
    std::memcpy(reinterpret_cast<void*>(request.return_pointer), &value,
                std::min<size_t>(sizeof value, request.return_size));
    return 0;
  };
  switch (request.query) {
    case AMDGPU_INFO_ACCEL_WORKING:
      return answer(uint32_t{1});
    case AMDGPU_INFO_READ_MMR_REG:  // Of the graphics pipeline.
      return answer(uint32_t{0});
    case AMDGPU_INFO_DEV_INFO:
      return answer(drm_amdgpu_info_device{
          .device_id = card.pci_device,
          .family = card.drm_family,
          .ids_flags = card.integrated ? uint64_t{AMDGPU_IDS_FLAGS_FUSION} : 0,
          .virtual_address_offset = 0x10000,
          .virtual_address_max = uint64_t{1} << 47,
          .virtual_address_alignment = kPageBytes});
    default:
      return EINVAL;
  }
}

}  // namespace

int render_node_ioctl(const Card& card, unsigned long request, void* argument) {
  switch (request) {
    case DRM_IOCTL_VERSION:
      get_version(*static_cast<drm_version*>(argument));
      return 0;
    case DRM_IOCTL_GET_CLIENT:  // Asked since the descriptor is not a character device's.
      static_cast<drm_client*>(argument)->auth = 0;
      return 0;
    case DRM_IOCTL_AMDGPU_INFO:
      return get_info(card, *static_cast<drm_amdgpu_info*>(argument));
    default:
      return EINVAL;
  }
}

}  // namespace kermes::sim
