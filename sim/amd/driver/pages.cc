#include "driver/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace kermes::sim {
namespace {

// Large enough that all of an MI300X's memory stays under Linux's limit of 65530 mappings.
constexpr size_t kPoisonTileBytes = 8 << 20;

std::byte* map(std::byte* start, size_t size, int flags, int fd, uint64_t offset) {
  void* result = mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, offset);
  if (result == MAP_FAILED) throw_errno(errno);
  return static_cast<std::byte*>(result);
}

int create_poison_tile() {
  const int fd = create_memory_file("kermes-sim-poison", kPoisonTileBytes);
  const Pages tile = map_file(fd, 0, kPoisonTileBytes);
  std::fill_n(reinterpret_cast<uint16_t*>(tile.get()), kPoisonTileBytes / 2, kPoison);
  return fd;
}

}  // namespace

void Unmap::operator()(std::byte* start) const { munmap(start, size); }

Pages map_zeros(size_t size) {
  return {map(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), Unmap{size}};
}

Pages map_file(int fd, uint64_t offset, size_t size) {
  return {map(nullptr, size, MAP_SHARED, fd, offset), Unmap{size}};
}

void map_poison(std::byte* start, size_t size) {
  static const int tile = create_poison_tile();
  for (size_t done = 0; done < size; done += kPoisonTileBytes) {
    map(start + done, std::min(kPoisonTileBytes, size - done), MAP_PRIVATE | MAP_FIXED, tile, 0);
  }
  madvise(start, size, MADV_DONTFORK);
}

int create_memory_file(const char* name, uint64_t size) {
  const int fd = memfd_create(name, MFD_CLOEXEC);
  if (fd < 0 || ftruncate(fd, size) != 0) throw_errno(errno);
  return fd;
}

void throw_errno(int error) { throw std::system_error(error, std::generic_category()); }

}  // namespace kermes::sim
