#include "runtime/hsa/library_choice.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "kernel/hardware.h"
#include "runtime/hsa/sysfs.h"
#include "support/text.h"

namespace kermes::runtime::hsa {
namespace {

constexpr const char* kSoname = "libhsa-runtime64.so.1";
constexpr std::string_view kUsualFolders =
    "/opt/rocm/lib:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib";

std::string own_folder() {
  std::string self = file_of(kSoname);
  size_t slash = self.rfind('/');
  return slash == std::string::npos ? "." : self.substr(0, slash);
}

std::string bundled_path() { return cat(own_folder(), "/rocr/", kSoname); }

// By the file's name, since PyTorch's copy has a soname of its own.
std::string path_in_process() {
  std::string path;
  auto look = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    std::string_view name = library->dlpi_name;
    if (!name.substr(name.rfind('/') + 1).starts_with("libhsa-runtime64")) return 0;
    *static_cast<std::string*>(found) = name;
    return 1;
  };
  dl_iterate_phdr(look, &path);
  return path;
}

bool exists(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

// The items of a list with colons, such as PATH.
std::vector<std::string> split_path(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    std::string_view item = list.substr(0, list.find(':'));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

std::vector<std::string> folders_in(const char* variable, std::string_view below = "") {
  const char* value = std::getenv(variable);
  std::vector<std::string> folders = split_path(value ? value : "");
  for (std::string& folder : folders) folder += below;
  return folders;
}

// Where Python's packages may be: around Kermes's own, which has kermes/native/lib, and in the
// active environment, for a checkout or the SDK.
std::vector<std::string> site_packages() {
  std::vector<std::string> folders = folders_in("PYTHONPATH");
  std::filesystem::path own = own_folder();
  folders.push_back(own.parent_path().parent_path().parent_path());
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const std::string& lib : folders_in(variable, "/lib/")) {
      for (const std::string& name : list_folder(lib)) {
        if (name.starts_with("python3")) folders.push_back(cat(lib, name, "/site-packages"));
      }
    }
  }
  return folders;
}

// The copies that are installed, each with whose it is.
std::vector<LibraryChoice> installed_libraries() {
  std::vector<LibraryChoice> found;
  auto look_in = [&](const std::string& folder, const char* whose) {
    if (std::string path = cat(folder, '/', kSoname); exists(path)) found.push_back({path, whose});
  };
  for (const auto& folders : {folders_in("LD_LIBRARY_PATH"), folders_in("ROCM_PATH", "/lib"),
                              split_path(kUsualFolders)}) {
    for (const std::string& folder : folders) look_in(folder, "the system's");
  }
  for (const std::string& site : site_packages()) {
    for (const std::string& package : list_folder(site)) {
      // Some builds add a suffix.
      if (!package.starts_with("_rocm_sdk_core")) continue;
      look_in(cat(site, '/', package, "/lib"), "rocm-sdk-core's");
    }
  }
  return found;
}

// What the file of a ROCr that can run `target` has in it. There is a table of the targets' names,
// and from 7.2 the name under which the driver lists the size of a queue's save area.
std::string_view sign_of(const std::string& target) {
  return old_rocr_misjudges(target) ? std::string_view("cwsr_size") : target;
}

}  // namespace

LibraryChoice choose_library(const std::string& named, std::span<const std::string> targets) {
  if (!named.empty()) return {named, "named by hsa_library"};
  if (std::string loaded = path_in_process(); !loaded.empty()) {
    return {loaded, kAlreadyLoaded};
  }
  LibraryChoice best{kSoname, "the system's; the bundled one is missing"};
  size_t fewest_unknown = SIZE_MAX;
  std::string lack = "is missing";
  if (std::string bundled = bundled_path(); exists(bundled)) {
    std::vector<std::string> unknown = unknown_targets(bundled, targets);
    if (unknown.empty()) return {bundled, "bundled"};
    best = {bundled, cat("bundled; no other was found that knows ", join(unknown))};
    fewest_unknown = unknown.size();
    lack = cat("does not know ", join(unknown));
  }
  for (const auto& [path, whose] : installed_libraries()) {
    size_t unknown = unknown_targets(path, targets).size();
    if (unknown >= fewest_unknown) continue;
    best = {path, cat(whose, "; the bundled one ", lack)};
    fewest_unknown = unknown;
  }
  return best;
}

std::vector<std::string> unknown_targets(const std::string& path,
                                         std::span<const std::string> targets) {
  std::vector<std::string> unknown(targets.begin(), targets.end());
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return unknown;
  size_t size = lseek(file, 0, SEEK_END);
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return unknown;
  std::erase_if(unknown, [&](const std::string& target) {
    std::string_view sign = sign_of(target);
    return memmem(bytes, size, sign.data(), sign.size()) != nullptr;
  });
  munmap(bytes, size);
  return unknown;
}

std::vector<std::string> beyond_bundled_library() {
  std::vector<std::string> targets;
  for (const kernel::Gpu& gpu : kernel::known_gpus()) {
    if (gpu.isa == kernel::Isa::Amdgpu) targets.push_back(gpu.name);
  }
  return unknown_targets(bundled_path(), targets);
}

std::string file_of(const void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fname : "";
}

}  // namespace kermes::runtime::hsa
