#include "driver/symbols.h"

#include <elf.h>

#include <cstring>
#include <span>

#include "driver/pages.h"

namespace kermes::sim {
namespace {

// An ELF file's segments as loaded, so that an address in the file is an offset in the image.
using Image = std::span<const std::byte>;

template <typename T>
std::optional<T> read(Image image, uint64_t offset) {
  if (offset > image.size() || sizeof(T) > image.size() - offset) return std::nullopt;
  T value;
  std::memcpy(&value, &image[offset], sizeof value);
  return value;
}

std::optional<uint64_t> dynamic_entry(Image image, const Elf64_Ehdr& header, int64_t tag) {
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read<Elf64_Phdr>(image, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment || segment->p_type != PT_DYNAMIC) continue;
    for (uint64_t offset = segment->p_vaddr;; offset += sizeof(Elf64_Dyn)) {
      const auto entry = read<Elf64_Dyn>(image, offset);
      if (!entry || entry->d_tag == DT_NULL) break;
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
  }
  return std::nullopt;
}

std::optional<std::string> descriptor_symbol(Image image, const Elf64_Ehdr& header,
                                             uint64_t address) {
  constexpr std::string_view kSuffix = ".kd";
  const auto symbols = dynamic_entry(image, header, DT_SYMTAB);
  const auto strings = dynamic_entry(image, header, DT_STRTAB);
  if (!symbols || !strings) return std::nullopt;
  // Nothing that is always loaded gives the table's length, but the strings come after it.
  for (uint64_t offset = *symbols; offset < *strings; offset += sizeof(Elf64_Sym)) {
    const auto symbol = read<Elf64_Sym>(image, offset);
    if (!symbol) break;
    if (symbol->st_value != address) continue;
    std::string name;
    while (const char c = read<char>(image, *strings + symbol->st_name + name.size()).value_or(0)) {
      name += c;
    }
    if (name.ends_with(kSuffix)) return name.substr(0, name.size() - kSuffix.size());
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> kernel_name(const isa::Allocation& memory, uint64_t descriptor) {
  // The first segment, which starts with the ELF header, lies on a page before the descriptor.
  const uint64_t offset = descriptor - memory.base;
  for (uint64_t page = offset / kPageBytes + 1; page-- > 0;) {
    const Image image = Image(memory.host, memory.size).subspan(page * kPageBytes);
    const auto header = read<Elf64_Ehdr>(image, 0);
    if (header && std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
      return descriptor_symbol(image, *header, offset - page * kPageBytes);
    }
  }
  return std::nullopt;
}

}  // namespace kermes::sim
