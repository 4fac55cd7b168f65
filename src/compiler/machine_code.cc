#include "compiler/machine_code.h"

#include <link.h>

#include "compiler/checksum.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/protobuf.h"

// Every build starts with a checksum of the rest, and then its id and a line break. Only the same
// build need understand the protocol buffer that follows.

namespace kermes::compiler {
namespace {

enum Field { kProcessor = 1, kKernel, kSignature, kName, kGroups, kThreads, kScratch, kCode };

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
  using protobuf::encode;
  std::string rest = build_id() + '\n' + encode(kProcessor, code.processor);
  for (const KernelCodePtr& kernel : code.kernels) {
    const auto& [name, groups, threads, scratch_bytes, instructions] = kernel->binary;
    rest += encode(kKernel, encode(kSignature, kernel->signature) + encode(kName, name) +
                                encode(kGroups, groups) + encode(kThreads, threads) +
                                encode(kScratch, scratch_bytes) + encode(kCode, instructions));
  }
  return checksum(rest) + rest;
}

std::optional<MachineCode> decode_machine_code(std::string_view bytes) {
  std::string_view rest = bytes.substr(std::min(bytes.size(), kChecksumDigits));
  if (!bytes.starts_with(checksum(rest))) invalid_argument("its checksum is wrong");
  if (!rest.starts_with(build_id() + '\n')) return std::nullopt;
  protobuf::Message all(rest.substr(build_id().size() + 1));
  MachineCode code{std::string(all.bytes(kProcessor))};
  for (std::string_view fields : all.strings(kKernel)) {
    protobuf::Message in(fields);
    code.kernels.push_back(std::make_shared<const KernelCode>(
        std::string(in.bytes(kSignature)),
        Binary{std::string(in.bytes(kName)), in.integer(kGroups),
               static_cast<int>(in.integer(kThreads)), in.integer(kScratch),
               std::string(in.bytes(kCode))}));
  }
  return code;
}

}  // namespace kermes::compiler
