#include "runtime/cuda/cubins.h"

#include "compiler/checksum.h"
#include "support/file_store.h"

namespace kermes::runtime::cuda {

using compiler::checksum;

Cubins::Cubins(Context& context, const std::string& target, const Options& options)
    : context_(context),
      made_for_(cat("cubin for ", target, " by CUDA ", library().version)),
      folder_(options.cache_dir),
      capacity_bytes_(options.cache_bytes) {}

// A file is a checksum of its name and the cubin, and then the cubin.
std::optional<std::string> Cubins::of(const std::string& ptx) const {
  FileStore files(folder_, capacity_bytes_);
  if (!files) return std::nullopt;
  std::string name = checksum(made_for_ + ptx);
  if (std::string kept = files.read(name).value_or(""); kept.size() > compiler::kChecksumDigits) {
    std::string cubin = kept.substr(compiler::kChecksumDigits);
    if (kept.starts_with(checksum(name + cubin))) return cubin;
  }
  std::optional<std::string> cubin = compile(ptx);
  if (cubin) files.write(name, checksum(name + *cubin) + *cubin);
  return cubin;
}

std::optional<std::string> Cubins::compile(const std::string& ptx) const {
  Owned<CUlinkState, &Library::cuLinkDestroy> link(context_);
  void* cubin = nullptr;
  size_t size = 0;
  if (context_.attempt(&Library::cuLinkCreate, 0, nullptr, nullptr, link.receiver()) !=
          CUDA_SUCCESS ||
      context_.attempt(&Library::cuLinkAddData, link.get(), CU_JIT_INPUT_PTX,
                       const_cast<char*>(ptx.c_str()), ptx.size() + 1, nullptr, 0, nullptr,
                       nullptr) != CUDA_SUCCESS ||
      context_.attempt(&Library::cuLinkComplete, link.get(), &cubin, &size) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return std::string(static_cast<const char*>(cubin), size);
}

}  // namespace kermes::runtime::cuda
