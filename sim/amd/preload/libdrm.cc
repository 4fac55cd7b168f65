// The part of libdrm that ROCr calls. It uses the render nodes only to map memory and to ask for a
// card's name, its family and whether it is integrated. The real one would take all the simulated
// cards for one, since their nodes are one file.

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <fcntl.h>
#include <unistd.h>
#include <xf86drm.h>

#include <cerrno>

#include "driver/render_node.h"
#include "preload/nodes.h"

struct amdgpu_device {
  const kermes::sim::Card& card;
  int fd;
  std::string name;
};

// The headers have declared these already, so a pragma would come too late to export them.
#define KERMES_EXPORT extern "C" [[gnu::visibility("default")]]

KERMES_EXPORT int drmOpenRender(int minor) {
  return open(("/dev/dri/renderD" + std::to_string(minor)).c_str(), O_RDWR | O_CLOEXEC);
}

KERMES_EXPORT int drmClose(int fd) { return close(fd); }

KERMES_EXPORT int amdgpu_device_initialize(int fd, uint32_t* major_version, uint32_t* minor_version,
                                           amdgpu_device_handle* device) {
  const kermes::sim::Card* card = kermes::sim::card_of(fd);
  if (!card) return -EBADF;
  *major_version = kermes::sim::kDrmMajorVersion;
  *minor_version = kermes::sim::kDrmMinorVersion;
  *device = new amdgpu_device{*card, fcntl(fd, F_DUPFD_CLOEXEC, 0),
                              "AMD " + std::string(card->product) + " (simulated)"};
  return 0;
}

KERMES_EXPORT int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  close(device->fd);
  delete device;
  return 0;
}

KERMES_EXPORT int amdgpu_device_get_fd(amdgpu_device_handle device) { return device->fd; }

KERMES_EXPORT const char* amdgpu_get_marketing_name(amdgpu_device_handle device) {
  return device->name.c_str();
}

KERMES_EXPORT int amdgpu_query_gpu_info(amdgpu_device_handle device, amdgpu_gpu_info* info) {
  *info = {.asic_id = device->card.pci_device, .family_id = device->card.drm_family};
  if (device->card.integrated) info->ids_flags = AMDGPU_IDS_FLAGS_FUSION;
  return 0;
}
