#include "preload/nodes.h"

#include <drm.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "driver/kfd.h"
#include "driver/render_node.h"
#include "driver/sysfs.h"
#include "driver/topology.h"

namespace kermes::sim {
namespace {

constexpr std::string_view kKfdNode = "/dev/kfd";
constexpr std::string_view kRenderNode = "/dev/dri/renderD";
constexpr std::string_view kWslNode = "/dev/dxg";

// Like all state here it is never destroyed, since threads may use it while the process exits.
struct OpenDriver {
  pid_t pid = getpid();
  Kfd kfd{machine()};
  std::mutex mutex;
  std::map<int, const Card*> render_nodes;
};

std::atomic<OpenDriver*> current_driver;

// A forked child has none of its parent's queues, and starts afresh as it would with the kernel.
OpenDriver& open_driver() {
  OpenDriver* driver = current_driver;
  if (driver && driver->pid == getpid()) return *driver;
  auto fresh = std::make_unique<OpenDriver>();
  return current_driver.compare_exchange_strong(driver, fresh.get()) ? *fresh.release() : *driver;
}

OpenDriver* driver_of(int fd) {
  OpenDriver* driver = current_driver;
  struct stat theirs, ours;
  if (!driver || fstat(fd, &theirs) != 0 || fstat(driver->kfd.file(), &ours) != 0) return nullptr;
  const bool same_file = theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
  return same_file && driver->pid == getpid() ? driver : nullptr;
}

const std::map<std::string, std::string>& sysfs() {
  static const auto& files = *new auto(sysfs_files(machine()));
  return files;
}

const Card* render_node_card(std::string_view path) {
  for (size_t gpu = 0; gpu < machine().cards.size(); ++gpu) {
    if (path == std::string(kRenderNode) + std::to_string(kFirstRenderMinor + gpu)) {
      return machine().cards[gpu];
    }
  }
  return nullptr;
}

NodeState state_of(std::string_view node) {
  const Setup& setup = machine().setup;
  if (node == kKfdNode && setup.computes()) return setup.kfd;
  if (render_node_card(node) && setup.has_amdgpu()) return setup.render;
  // Nothing can be done with WSL's node, but it is there.
  const bool on_wsl = node == kWslNode && setup.system == System::Wsl;
  return on_wsl ? NodeState::Forbidden : NodeState::Missing;
}

int open_text(const std::string& text) {
  const int fd = create_memory_file("kermes-sim-sysfs", 0);
  if (pwrite(fd, text.data(), text.size(), 0) < 0) throw_errno(errno);
  return fd;
}

int open_device(const Card* render_node) {
  OpenDriver& driver = open_driver();
  const int fd = fcntl(driver.kfd.file(), F_DUPFD_CLOEXEC, 0);
  const std::lock_guard lock(driver.mutex);
  driver.render_nodes[fd] = render_node;
  return fd;
}

}  // namespace

const Machine& machine() {
  static const Machine& imported = *new Machine(import_machine());
  return imported;
}

bool is_driver_path(const char* path) {
  const std::string_view name = path ? path : "";
  return (name == kKfdNode || name == kWslNode || name.starts_with(kRenderNode) ||
          is_sysfs_path(name)) &&
         !machine().cards.empty();
}

int open_node(const char* path) {
  try {
    if (const auto file = sysfs().find(path); file != sysfs().end()) return open_text(file->second);
    if (state_of(path) == NodeState::Open) return open_device(render_node_card(path));
    errno = state_of(path) == NodeState::Forbidden ? EACCES : ENOENT;
  } catch (const std::system_error& error) {
    errno = error.code().value();
  }
  return -1;
}

std::optional<std::vector<std::string>> list_directory(const char* path) {
  std::string prefix = path;
  if (!prefix.ends_with('/')) prefix += '/';
  std::vector<std::string> names;
  for (const auto& [file, text] : sysfs()) {
    if (!file.starts_with(prefix)) continue;
    std::string name = file.substr(prefix.size(), file.find('/', prefix.size()) - prefix.size());
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  if (names.empty()) return std::nullopt;
  return names;
}

int stat_node(const char* path, struct stat& status) {
  status = {.st_nlink = 1};
  if (const NodeState state = state_of(path); state != NodeState::Missing) {
    status.st_mode = S_IFCHR | (state == NodeState::Open ? 0666 : 0660);
    status.st_gid = machine().setup.group;
  } else if (sysfs().contains(path)) {
    status.st_mode = S_IFREG | 0444;
    status.st_size = kPageBytes;  // As in sysfs, whatever the text. Some pass over empty files.
  } else if (list_directory(path)) {
    status.st_mode = S_IFDIR | 0555;
  } else {
    errno = ENOENT;
    return -1;
  }
  return 0;
}

std::optional<int> driver_ioctl(int fd, unsigned long request, void* argument) {
  const bool is_drm = _IOC_TYPE(request) == DRM_IOCTL_BASE;
  OpenDriver* driver = is_drm || _IOC_TYPE(request) == AMDKFD_IOCTL_BASE ? driver_of(fd) : nullptr;
  if (!driver) return std::nullopt;
  // A duplicate of a node's descriptor is not on record, and counts as the first card's.
  const Card* card = is_drm ? card_of(fd) : nullptr;
  const int error = is_drm
                        ? render_node_ioctl(card ? *card : *machine().cards[0], request, argument)
                        : driver->kfd.ioctl(request, argument);
  if (error) errno = error;
  return error ? -1 : 0;
}

const Card* card_of(int fd) {
  OpenDriver* driver = driver_of(fd);
  if (!driver) return nullptr;
  const std::lock_guard lock(driver->mutex);
  return driver->render_nodes[fd];
}

}  // namespace kermes::sim
