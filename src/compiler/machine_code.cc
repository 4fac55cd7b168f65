#include "compiler/machine_code.h"

#include <link.h>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/protobuf.h"

// Every build starts with a word that is a checksum of the rest, a word that is the size of its id,
// and that id. Only the same build need understand the protocol buffer that follows.

namespace kermes::compiler {
namespace {

constexpr size_t kWord = sizeof(size_t);

enum Field { kProcessor = 1, kKernel, kSignature, kName, kGroups, kThreads, kScratch, kCode };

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

std::string as_word(size_t number) { return {reinterpret_cast<char*>(&number), kWord}; }

// libstdc++'s MurmurHash, which is linked in.
std::string checksum(std::string_view bytes) {
  return as_word(std::hash<std::string_view>{}(bytes));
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
  std::string rest = as_word(build_id().size()) + build_id() + encode(kProcessor, code.processor);
  for (const KernelCodePtr& kernel : code.kernels) {
    const auto& [name, groups, threads, scratch_bytes, instructions] = kernel->binary;
    rest += encode(kKernel, encode(kSignature, kernel->signature) + encode(kName, name) +
                                encode(kGroups, groups) + encode(kThreads, threads) +
                                encode(kScratch, scratch_bytes) + encode(kCode, instructions));
  }
  return checksum(rest) + rest;
}

std::optional<MachineCode> decode_machine_code(std::string_view bytes) {
  if (bytes.size() < 2 * kWord || !bytes.starts_with(checksum(bytes.substr(kWord)))) {
    invalid_argument("its checksum is wrong");
  }
  std::string_view writer = bytes.substr(2 * kWord, static_cast<uint8_t>(bytes[kWord]));
  if (writer != build_id()) return std::nullopt;
  protobuf::Message all(bytes.substr(2 * kWord + writer.size()));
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
