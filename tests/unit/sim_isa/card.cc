#include "sim_isa/card.h"

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "isa/family.h"
#include "isa/races.h"

namespace kermes::sim::isa {
namespace {

constexpr char kOcmlSettings[] = R"(
@__oclc_ISA_version = addrspace(4) constant i32 $version
@__oclc_finite_only_opt = addrspace(4) constant i8 0
@__oclc_unsafe_math_opt = addrspace(4) constant i8 0
@__oclc_correctly_rounded_sqrt32 = addrspace(4) constant i8 1
)";

constexpr char kKernel[] = R"(
.text
.p2align 8
k:
$body
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size $lds
  .amdhsa_private_segment_fixed_size $scratch
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_next_free_vgpr 64
  .amdhsa_next_free_sgpr 32
  $extra
.end_amdhsa_kernel
)";

int isa_version(int generation, const std::string& target) {
  const int last_digits = std::stoi(target.substr(target.size() - 2), nullptr, 16);
  return generation * 1000 + last_digits / 16 * 100 + last_digits % 16;
}

void shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are the tests' own.
  if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
}

}  // namespace

std::string fill_in(std::string text, const std::map<std::string, std::string>& values) {
  for (const auto& [name, value] : values) {
    for (size_t at = 0; (at = text.find("$" + name, at)) != std::string::npos; at += value.size()) {
      text.replace(at, name.size() + 1, value);
    }
  }
  return text;
}

std::string run_tools(const std::string& command, const std::string& source) {
  std::string folder = testing::TempDir() + "kermes-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  std::ofstream(folder + "/in") << source;
  shell("cd '" + folder + "' && PATH='" KERMES_TOOLCHAIN "/bin':$PATH && " + command);
  std::ifstream file(folder + "/out", std::ios::binary);
  std::string result(std::istreambuf_iterator<char>(file), {});
  shell("rm -r '" + folder + "'");
  return result;
}

std::vector<std::string> families_to_test(std::vector<std::string> usual) {
  if (std::getenv("EVERY_FAMILY") == nullptr) return usual;
  return {"gfx900",  "gfx906",  "gfx908",  "gfx90a",  "gfx942", "gfx950",
          "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"};
}

Card::Card(const std::string& name)
    : target_(name.substr(0, name.find('_'))), wave_size_(is_rdna() && name == target_ ? 32 : 64) {
  interpreter = Interpreter::create(target_, *this);
}

void Card::compile(const std::string& ir) {
  const std::string flags = " -mtriple=amdgcn-amd-amdhsa -mcpu=" + target_ +
                            " -mattr=+wavefrontsize" + std::to_string(wave_size_);
  std::string source = "target triple = \"amdgcn-amd-amdhsa\"\n" + ir;
  std::string command = "cat in";
  if (ir.find("@__ocml") != std::string::npos) {
    source +=
        fill_in(kOcmlSettings, {{"version", std::to_string(isa_version(generation(), target_))}});
    command = "llvm-link --suppress-warnings --only-needed --internalize in '" KERMES_TOOLCHAIN
              "/lib/amdgcn/bitcode/ocml.bc' | opt -O2" +
              flags;
  }
  load(run_tools(command + " | llc -filetype=obj -o k.o" + flags + " && ld.lld -shared k.o -o out",
                 source));
}

void Card::assemble(const std::string& body, uint32_t lds_bytes, uint32_t scratch_bytes) {
  const std::string source = fill_in(
      kKernel,
      {{"body", body},
       {"lds", std::to_string(lds_bytes)},
       {"scratch", std::to_string(scratch_bytes)},
       {"extra",
        find_family(target_)->agprs == Agprs::AfterVgprs ? ".amdhsa_accum_offset 32" : ""}});
  load(run_tools("llvm-mc -triple=amdgcn-amd-amdhsa -filetype=obj in -o k.o -mcpu=" + target_ +
                     (generation() >= 11 ? " -mattr=+real-true16," : " -mattr=") +
                     "+wavefrontsize" + std::to_string(wave_size_) +
                     " && ld.lld -shared k.o -o out",
                 source));
}

void Card::load(const std::string& code_object) {
  const char* const file = code_object.data();
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(file + header.e_phoff),
                           header.e_phnum);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(file + header.e_shoff),
                           header.e_shnum);
  size_t size = 0;
  for (const Elf64_Phdr& segment : segments)
    size = std::max(size, segment.p_vaddr + segment.p_memsz);
  std::byte* const image = allocate(size);
  for (const Elf64_Phdr& segment : segments) {
    std::memcpy(image + segment.p_vaddr, file + segment.p_offset, segment.p_filesz);
  }
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const char* const names = file + sections[section.sh_link].sh_offset;
    for (const Elf64_Sym& symbol :
         std::span(reinterpret_cast<const Elf64_Sym*>(file + section.sh_offset),
                   section.sh_size / sizeof(Elf64_Sym))) {
      symbols_[names + symbol.st_name] = reinterpret_cast<uint64_t>(image + symbol.st_value);
    }
  }
}

Dispatch Card::prepare(const std::string& kernel, Grid grid,
                       const std::vector<const void*>& arguments) {
  std::vector<const void*> kernarg = arguments;
  kernarg.resize(arguments.size() + 32);
  const uint64_t descriptor = symbols_.at(kernel + ".kd");
  const auto* const segment_sizes = reinterpret_cast<const uint32_t*>(descriptor);
  return {.descriptor = descriptor,
          .kernarg = reinterpret_cast<uint64_t>(upload(kernarg).data()),
          .grid = {grid.items, 1, 1},
          .workgroup = {grid.workgroup, 1, 1},
          .group_segment_bytes = segment_sizes[0],
          .private_segment_bytes = segment_sizes[1],
          .scratch_base = 0x10000};
}

testing::AssertionResult Card::runs(const std::string& kernel, Grid grid,
                                    const std::vector<const void*>& arguments) {
  const std::optional<Fault> fault = run(prepare(kernel, grid, arguments));
  return fault ? testing::AssertionFailure() << fault->message : testing::AssertionSuccess();
}

// Each allocation is aligned, and has a gap after it.
std::byte* Card::allocate(size_t bytes) {
  constexpr uint64_t kAlignment = 256;
  const auto start =
      reinterpret_cast<uint64_t>(storage_.emplace_back(bytes + 2 * kAlignment).data());
  const uint64_t base = (start + kAlignment - 1) / kAlignment * kAlignment;
  std::byte* const host = reinterpret_cast<std::byte*>(base);
  std::byte* const history =
      keeps_history ? storage_.emplace_back((bytes + 3) * RaceCheck::kHistoryBytes).data()
                    : nullptr;
  allocations_[base] = {base, bytes, host, watcher, history};
  return host;
}

std::optional<Allocation> Card::find(uint64_t address) const {
  const auto beyond = allocations_.upper_bound(address);
  if (beyond == allocations_.begin()) return std::nullopt;
  const Allocation& allocation = std::prev(beyond)->second;
  return address - allocation.base < allocation.size ? std::optional(allocation) : std::nullopt;
}

}  // namespace kermes::sim::isa
