#include "ptx/memory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>

namespace ptx {
namespace {

constexpr Word kGap = 2 << 20;

[[noreturn]] void misuse(const char* what) { throw Fault(Fault::Cause::Other, what); }

}  // namespace

Word GlobalMemory::allocate(size_t bytes) {
  Word address = next_;
  next_ += (bytes / kGap + 2) * kGap;
  allocations_.emplace(
      address, Allocation{bytes, {static_cast<uint8_t*>(std::calloc(bytes, 1)), std::free}});
  return address;
}

bool GlobalMemory::free(Word address) { return allocations_.erase(address) > 0; }

bool GlobalMemory::holds(Word address, size_t bytes) const { return find(address, bytes); }

size_t GlobalMemory::bytes_in_use() const {
  size_t bytes = 0;
  for (const auto& [address, allocation] : allocations_) bytes += allocation.bytes;
  return bytes;
}

uint8_t* GlobalMemory::find(Word address, size_t bytes) const {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  Word offset = address - start;
  return offset + bytes <= allocation.bytes ? allocation.contents.get() + offset : nullptr;
}

uint8_t* GlobalMemory::at(Word address, size_t bytes) const {
  if (uint8_t* contents = find(address, bytes)) return contents;
  throw Fault(Fault::Cause::Address, "an access outside every allocation");
}

uint8_t* GlobalMemory::on_host(Word address, size_t bytes) const {
  auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return nullptr;
  auto [start, block] = *std::prev(after);
  return address - start + bytes <= block.size() ? &block[address - start] : nullptr;
}

void GlobalMemory::read(Word address, void* to, size_t bytes) const {
  if (const uint8_t* pinned = on_host(address, bytes)) return void(std::memcpy(to, pinned, bytes));
  const uint8_t* from = at(address, bytes);
  std::transform(from, from + bytes, static_cast<uint8_t*>(to), std::bit_not<uint8_t>());
}

void GlobalMemory::write(Word address, const void* from, size_t bytes) {
  if (uint8_t* pinned = on_host(address, bytes)) return void(std::memcpy(pinned, from, bytes));
  const auto* first = static_cast<const uint8_t*>(from);
  std::transform(first, first + bytes, at(address, bytes), std::bit_not<uint8_t>());
}

SharedMemory::Cell* SharedMemory::at(Word address, size_t bytes) {
  Word offset = address - kSharedBase;
  if (offset < cells_.size() && offset + bytes <= cells_.size()) return &cells_[offset];
  throw Fault(Fault::Cause::Address, "an access outside the block's shared memory");
}

void SharedMemory::read(int thread, Word address, void* to, size_t bytes) {
  Cell* cell = at(address, bytes);
  for (size_t i = 0; i < bytes; ++i, ++cell) {
    if (cell->is_arriving) misuse("a read of shared memory before its copy was waited for");
    if (cell->written_at == 0) misuse("a read of shared memory that was never written");
    static_cast<uint8_t*>(to)[i] = cell->value;
    if (thread == kAtomically) continue;
    if (cell->written_at == now_ && cell->writer != thread) {
      misuse("a race: a read of shared memory that another thread wrote since the last barrier");
    }
    cell->reader = cell->read_at == now_ && cell->reader != thread ? kSeveral : thread;
    cell->read_at = now_;
  }
}

void SharedMemory::check_write(int thread, const Cell& cell, bool changes) const {
  if (cell.is_arriving) misuse("a write to shared memory before its copy was waited for");
  if ((cell.read_at == now_ && cell.reader != thread) ||
      (cell.written_at == now_ && cell.writer != thread && changes)) {
    misuse("a race: a write to shared memory that another thread used since the last barrier");
  }
}

void SharedMemory::write(int thread, Word address, const void* from, size_t bytes) {
  Cell* cell = at(address, bytes);
  for (size_t i = 0; i < bytes; ++i, ++cell) {
    uint8_t value = static_cast<const uint8_t*>(from)[i];
    if (thread != kAtomically) {
      check_write(thread, *cell, value != cell->value);
      cell->written_at = now_;
      cell->writer = thread;
    }
    cell->value = value;
  }
}

void SharedMemory::start_copy(int thread, Word address, size_t bytes) {
  std::for_each_n(at(address, bytes), bytes, [&](Cell& cell) {
    check_write(thread, cell, true);
    cell.is_arriving = true;
  });
}

void SharedMemory::finish_copy(int thread, Word address, const void* from, size_t bytes) {
  std::for_each_n(at(address, bytes), bytes, [](Cell& cell) { cell.is_arriving = false; });
  write(thread, address, from, bytes);
}

}  // namespace ptx
