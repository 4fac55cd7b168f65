#include "codegen/amdgpu/linker.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>

#include "support/error.h"

LLD_HAS_DRIVER(elf)

// lld initialises every target that LLVM was built with, for link-time optimisation. Defining
// those that Kermes has no use for keeps them out of the library.
#define KERMES_OMIT_TARGET(name)                        \
  extern "C" void LLVMInitialize##name##AsmParser() {}  \
  extern "C" void LLVMInitialize##name##TargetInfo() {} \
  extern "C" void LLVMInitialize##name##Target() {}     \
  extern "C" void LLVMInitialize##name##TargetMC() {}   \
  extern "C" void LLVMInitialize##name##AsmPrinter() {}
KERMES_OMIT_TARGET(AArch64)
KERMES_OMIT_TARGET(ARM)
KERMES_OMIT_TARGET(AVR)
KERMES_OMIT_TARGET(BPF)
KERMES_OMIT_TARGET(Hexagon)
KERMES_OMIT_TARGET(Lanai)
KERMES_OMIT_TARGET(LoongArch)
KERMES_OMIT_TARGET(Mips)
KERMES_OMIT_TARGET(MSP430)
KERMES_OMIT_TARGET(PowerPC)
KERMES_OMIT_TARGET(RISCV)
KERMES_OMIT_TARGET(Sparc)
KERMES_OMIT_TARGET(SPIRV)
KERMES_OMIT_TARGET(SystemZ)
KERMES_OMIT_TARGET(VE)
KERMES_OMIT_TARGET(WebAssembly)
KERMES_OMIT_TARGET(XCore)
extern "C" void LLVMInitializeAMDGPUAsmParser() {}

namespace kermes::codegen::amdgpu {
namespace {

void check_system_call(bool succeeded) {
  if (succeeded) return;
  fail(ErrorCode::ResourceExhausted, "cannot pass a kernel to the linker: ", strerror(errno));
}

// lld takes only paths, and every open descriptor has one.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) { check_system_call(number >= 0); }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }
  std::string path() const { return cat("/proc/self/fd/", number_); }

 private:
  int number_;
};

// Empties a pipe for as long as it lives, as a pipe holds little and only root can enlarge one at
// will. It cannot wait for the end of the file: a forked child may hold the pipe open.
class Drain {
 public:
  // `bytes` is reset if memory runs out.
  Drain(int pipe, std::optional<std::string>& bytes)
      : pipe_(pipe), bytes_(bytes), thread_([this] { run(); }) {}
  ~Drain() {
    eventfd_write(stop_.number(), 1);
    thread_.join();
  }

 private:
  void run() {
    pollfd data{.fd = pipe_, .events = POLLIN}, stop{.fd = stop_.number(), .events = POLLIN};
    std::array<char, 16 << 10> chunk{};
    for (std::array events{data, stop}; !events[1].revents;) {
      poll(events.data(), events.size(), -1);
      for (ssize_t size = 0; (size = read(pipe_, chunk.data(), chunk.size())) > 0;) {
        try {
          if (bytes_) bytes_->append(chunk.data(), size);
        } catch (const std::bad_alloc&) {
          bytes_.reset();
        }
      }
    }
  }

  int pipe_;
  std::optional<std::string>& bytes_;
  Descriptor stop_{eventfd(0, EFD_CLOEXEC)};
  std::thread thread_;
};

// lld ends the process after it reports a fatal error, unless it may take over the process's
// signal handlers. Throwing from the report leaves before that.
class ThrowingStream : public llvm::raw_ostream {
 public:
  ThrowingStream() : raw_ostream(/*unbuffered=*/true) {}

 private:
  void write_impl(const char* data, size_t size) override {
    text_.append(data, size);
    if (text_.ends_with('\n')) fail(ErrorCode::Internal, "linking a kernel: ", text_);
  }
  uint64_t current_pos() const override { return text_.size(); }

  std::string text_;
};

void run_lld(const std::string& input, const std::string& output) {
  static std::mutex mutex;
  static bool is_usable = true;
  std::lock_guard lock(mutex);
  if (!is_usable) {
    fail(ErrorCode::FailedPrecondition, "the linker failed earlier; restart the process");
  }
  is_usable = false;  // Stays so if lld throws.
  ThrowingStream errors;
  lld::Result result = lld::lldMain(
      {"ld.lld", "-shared", "--no-undefined", "--threads=1", input.c_str(), "-o", output.c_str()},
      llvm::nulls(), errors, {{lld::Gnu, &lld::elf::link}});
  is_usable = result.canRunAgain;
  KERMES_CHECK(result.retCode == 0);
}

}  // namespace

std::string link(std::string_view object) {
  Descriptor input(memfd_create("kermes", MFD_CLOEXEC));
  check_system_call(write(input.number(), object.data(), object.size()) == std::ssize(object));

  // For a regular file, even one in memory, lld makes a temporary neighbour and installs signal
  // handlers to remove it. So it writes to a pipe.
  int ends[2];
  check_system_call(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
  Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  std::optional<std::string> linked{std::in_place};
  {
    Drain drain(reader.number(), linked);
    run_lld(input.path(), writer.path());
  }
  if (!linked) throw std::bad_alloc();
  return std::move(*linked);
}

}  // namespace kermes::codegen::amdgpu
