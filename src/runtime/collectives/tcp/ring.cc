#include "runtime/collectives/tcp/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <utility>

#include "compiler/checksum.h"
#include "runtime/collectives/tcp/credentials.h"
#include "support/text.h"

namespace kermes::runtime::tcp {
namespace {

constexpr size_t kBytes = Ring::kSlots * Ring::kSlotBytes;

}  // namespace

std::unique_ptr<Ring> Ring::create() {
  std::string name = cat("kermes-", compiler::checksum(random_key()));
  std::unique_ptr<Ring> ring(new Ring(memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING)));
  if (ring->file_ < 0 || ftruncate(ring->file_, kBytes) != 0 ||
      fcntl(ring->file_, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
      !ring->map(PROT_READ | PROT_WRITE)) {
    return nullptr;
  }
  ring->invitation_ = cat(getpid(), ' ', ring->file_, ' ', name);
  return ring;
}

std::unique_ptr<Ring> Ring::open(std::string_view invitation) {
  int process = 0, number = 0;
  std::string name;
  std::istringstream(std::string(invitation)) >> process >> number >> name;
  // In another namespace those numbers mean some other file, which must not even be opened.
  std::filesystem::path link = cat("/proc/", process, "/fd/", number);
  std::error_code unreadable;
  if (!name.starts_with("kermes-") ||
      read_symlink(link, unreadable) != cat("/memfd:", name, " (deleted)")) {
    return nullptr;
  }
  std::unique_ptr<Ring> ring(new Ring(::open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  int seals = fcntl(ring->file_, F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(ring->file_, &status) != 0 ||
      status.st_size != kBytes || !ring->map(PROT_READ)) {
    return nullptr;
  }
  ring->close_to_others();
  return ring;
}

Ring::~Ring() {
  close_to_others();
  if (bytes_) munmap(bytes_, kBytes);
}

void Ring::close_to_others() {
  if (file_ >= 0) close(std::exchange(file_, -1));
}

bool Ring::map(int protection) {
  void* address = mmap(nullptr, kBytes, protection, MAP_SHARED, file_, 0);
  if (address == MAP_FAILED) return false;
  madvise(address, kBytes, MADV_DONTFORK);
  bytes_ = static_cast<char*>(address);
  return true;
}

}  // namespace kermes::runtime::tcp
