#include "runtime/machine_code.h"

#include <link.h>

#include <cstring>
#include <utility>

#include "support/arithmetic.h"
#include "support/error.h"

// A checksum of the rest, the build's id, and then what only that build need understand.

namespace kermes::runtime {
namespace {

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (uint8_t byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

// The linker's digest of a file, from among its notes.
std::string find_build_id(const dl_phdr_info& file) {
  for (const Elf64_Phdr& segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const char* at = reinterpret_cast<const char*>(file.dlpi_addr + segment.p_vaddr);
    for (const char* end = at + segment.p_memsz; at < end;) {
      const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(at);
      const char* contents = at + sizeof note + round_up(note.n_namesz, 4);
      if (note.n_type == NT_GNU_BUILD_ID) return hex({contents, note.n_descsz});
      at = contents + round_up(note.n_descsz, 4);
    }
  }
  return "";
}

bool holds(const dl_phdr_info& file, const void* address) {
  for (const Elf64_Phdr& segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    uintptr_t offset = reinterpret_cast<uintptr_t>(address) - file.dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_memsz) return true;
  }
  return false;
}

// libstdc++'s MurmurHash, which is linked in.
int64_t checksum(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

struct Writer {
  void write(int64_t number) { bytes.append(reinterpret_cast<char*>(&number), sizeof number); }
  void write(std::string_view text) {
    write(std::ssize(text));
    bytes += text;
  }

  std::string bytes;
};

struct Reader {
  std::string_view take(size_t size) {
    if (size > rest.size()) invalid_argument("its machine code is cut short");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  int64_t number() {
    int64_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }
  std::string text() { return std::string(take(number())); }

  std::string_view rest;
};

}  // namespace

const std::string& build_id() {
  static const std::string id = [] {
    std::string found;
    auto visit = [](dl_phdr_info* file, size_t, void* found) -> int {
      if (!holds(*file, reinterpret_cast<void*>(&build_id))) return 0;
      *static_cast<std::string*>(found) = find_build_id(*file);
      return 1;
    };
    dl_iterate_phdr(visit, &found);
    KERMES_CHECK(!found.empty());
    return found;
  }();
  return id;
}

std::string encode(const MachineCode& code) {
  Writer out;
  out.write(build_id());
  out.write(code.processor);
  for (const KernelCodePtr& kernel : code.kernels) {
    const auto& [name, groups, threads, scratch_bytes, instructions] = kernel->binary;
    out.write(kernel->signature);
    out.write(name);
    out.write(groups);
    out.write(threads);
    out.write(scratch_bytes);
    out.write(instructions);
  }
  Writer header;
  header.write(checksum(out.bytes));
  return header.bytes + out.bytes;
}

MachineCode decode_machine_code(std::string_view bytes) {
  Reader in{bytes};
  if (int64_t expected = in.number(); checksum(in.rest) != expected) {
    invalid_argument("its checksum is wrong");
  }
  if (std::string writer = in.text(); writer != build_id()) {
    invalid_argument("build ", writer, " of Kermes wrote it, and this is build ", build_id());
  }
  MachineCode code{in.text()};
  while (!in.rest.empty()) {
    // The elements of a braced list are evaluated in order.
    code.kernels.push_back(std::make_shared<const KernelCode>(KernelCode{
        in.text(),
        {in.text(), in.number(), static_cast<int>(in.number()), in.number(), in.text()}}));
  }
  return code;
}

}  // namespace kermes::runtime
