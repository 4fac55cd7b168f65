#include "runtime/hsa/library_choice.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernel/target.h"
#include "support/text.h"

namespace kermes::runtime::hsa {
namespace {

constexpr const char* kSoname = "libhsa-runtime64.so.1";
constexpr std::string_view kUsualFolders =
    "/opt/rocm/lib:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib";

std::string bundled_path() {
  std::string self = file_of(kSoname);
  size_t slash = self.rfind('/');
  return cat(slash == std::string::npos ? "." : self.substr(0, slash), "/rocr/", kSoname);
}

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

std::vector<std::string> system_paths() {
  std::string folders;
  if (const char* searched = std::getenv("LD_LIBRARY_PATH")) folders += cat(searched, ':');
  if (const char* rocm = std::getenv("ROCM_PATH")) folders += cat(rocm, "/lib:");
  folders += kUsualFolders;
  std::vector<std::string> paths;
  for (std::string_view rest = folders; !rest.empty();) {
    std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    std::string path = cat(folder, '/', kSoname);
    if (exists(path)) paths.push_back(path);
  }
  return paths;
}

}  // namespace

LibraryChoice choose_library(const std::string& named, std::span<const std::string> targets) {
  if (!named.empty()) return {named, "named by hsa_library"};
  if (std::string loaded = path_in_process(); !loaded.empty()) {
    return {loaded, "already in the process"};
  }
  LibraryChoice best{kSoname, "the system's; the bundled one is missing"};
  size_t fewest_unknown = SIZE_MAX;
  std::string reason = best.reason;
  if (std::string bundled = bundled_path(); exists(bundled)) {
    std::vector<std::string> unknown = unknown_targets(bundled, targets);
    if (unknown.empty()) return {bundled, "bundled"};
    best = {bundled, cat("bundled; no other was found that knows ", join(unknown))};
    fewest_unknown = unknown.size();
    reason = cat("the system's; the bundled one does not know ", join(unknown));
  }
  for (const std::string& path : system_paths()) {
    size_t unknown = unknown_targets(path, targets).size();
    if (unknown >= fewest_unknown) continue;
    best = {path, reason};
    fewest_unknown = unknown;
  }
  return best;
}

// ROCr has a table with the name of each target that it knows.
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
    return memmem(bytes, size, target.data(), target.size()) != nullptr;
  });
  munmap(bytes, size);
  return unknown;
}

std::vector<std::string> beyond_bundled_library() {
  std::vector<std::string> targets;
  for (const kernel::Gpu& gpu : kernel::known_gpus()) {
    if (!gpu.is_nvidia()) targets.push_back(gpu.name);
  }
  return unknown_targets(bundled_path(), targets);
}

std::string file_of(const void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fname : "";
}

}  // namespace kermes::runtime::hsa
