#include "runtime/cuda/library.h"

#include <dlfcn.h>

#include "runtime/cuda/diagnoses.h"

namespace kermes::runtime::cuda {
namespace {

using Refusal = std::optional<Diagnosis>;

constexpr const char* kSoname = "libcuda.so.1";
constexpr int kOldestVersion = 12010;  // The first that reads the PTX that Kermes writes.
constexpr const char* kInstall =
    "Install NVIDIA's driver, release 530 or later, as with `sudo ubuntu-drivers install`";

std::string file_of(const void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fname : kSoname;
}

std::string version_text(int version) { return cat(version / 1000, '.', version % 1000 / 10); }

std::string describe(const Library& cuda, CUresult result) {
  const char *name = nullptr, *text = nullptr;
  if (cuda.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      cuda.cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return cat("error ", static_cast<int>(result));
  }
  return cat(name, " (", text, ')');
}

// Returns the names of the functions that are not there.
std::vector<std::string> resolve_all(void* handle, Library& cuda) {
  std::vector<std::string> missing;
  auto resolve = [&]<typename Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (!function) missing.emplace_back(name);
  };
#define KERMES_QUOTE(symbol) #symbol
#define KERMES_RESOLVE(name) resolve(KERMES_QUOTE(name), cuda.name);
  KERMES_CUDA_FUNCTIONS(KERMES_RESOLVE)
#undef KERMES_RESOLVE
#undef KERMES_QUOTE
  return missing;
}

Refusal check_version(Library& cuda) {
  cuda.path = file_of(reinterpret_cast<const void*>(cuda.cuDriverGetVersion));
  int version = 0;
  if (cuda.cuDriverGetVersion(&version) == CUDA_ERROR_STUB_LIBRARY) {
    return {{diagnoses::kNvidiaStub,
             cat(cuda.path, " is the CUDA toolkit's stub, which is only for linking"),
             "Take its folder out of LD_LIBRARY_PATH, so that the driver's own library is found"}};
  }
  cuda.version = version_text(version);
  if (version >= kOldestVersion) return std::nullopt;
  return {{diagnoses::kNvidiaDriverTooOld,
           cat("NVIDIA's driver is too old: ", cuda.path, " is for CUDA ", cuda.version,
               ", and Kermes needs ", version_text(kOldestVersion)),
           kInstall}};
}

Refusal start(const Library& cuda) {
  int count = 0;
  CUresult result = cuda.cuInit(0);
  if (result == CUDA_SUCCESS) result = cuda.cuDeviceGetCount(&count);
  if (count > 0) return std::nullopt;
  switch (result) {
    case CUDA_SUCCESS:
    case CUDA_ERROR_NO_DEVICE:
      return {{diagnoses::kNvidiaNoCard, "NVIDIA's driver finds no card",
               "See that `nvidia-smi` lists one, and run `unset CUDA_VISIBLE_DEVICES`"}};
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return {{diagnoses::kNvidiaDriverFailed,
               cat("NVIDIA's kernel module does not match ", cuda.path),
               "Reboot if the driver was just updated, and take any cuda-compat folder out of "
               "LD_LIBRARY_PATH"}};
    default:
      return {{diagnoses::kNvidiaDriverFailed,
               cat("NVIDIA's driver did not start: ", describe(cuda, result)),
               "See that `nvidia-smi` works, and that this user may open /dev/nvidia-uvm"}};
  }
}

Refusal load(Library& cuda) {
  void* handle = dlopen(kSoname, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    return {{diagnoses::kNvidiaNoDriver, cat("NVIDIA's driver is not installed: ", dlerror()),
             cat(kInstall, ", or start the container with `--gpus all`")}};
  }
  std::vector<std::string> missing = resolve_all(handle, cuda);
  // The version comes first, as the better reason for whatever is missing.
  if (Refusal refusal = cuda.cuDriverGetVersion ? check_version(cuda) : std::nullopt)
    return refusal;
  if (missing.empty()) return start(cuda);
  return {{diagnoses::kNvidiaDriverFailed, cat(kSoname, " lacks ", missing[0]), kInstall}};
}

}  // namespace

const Library& library() {
  static const Library& loaded = *[] {
    auto* cuda = new Library;
    cuda->refusal = load(*cuda);
    return cuda;
  }();
  return loaded;
}

std::string describe(CUresult result) { return describe(library(), result); }

}  // namespace kermes::runtime::cuda
