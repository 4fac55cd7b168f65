// The Interpreter of dispatch.h: it checks a dispatch, and finds its kernel's decoded code.
#include "isa/launch.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr uint64_t kMaxWorkgroupSize = 1024;
constexpr uint32_t kMaxScratchBytes = 256 << 10;  // for each lane

// Empty if hardware would accept the dispatch.
std::string find_objection(const Dispatch& dispatch, const Family& family) {
  const auto [x, y, z] = dispatch.workgroup;
  if (uint64_t{x} * y * z == 0 || uint64_t{x} * y * z > kMaxWorkgroupSize) {
    return "a workgroup of " + std::to_string(x) + " x " + std::to_string(y) + " x " +
           std::to_string(z) + " is not within 1 to 1024 work-items";
  }
  if (dispatch.group_segment_bytes > family.lds_bytes) {
    return std::to_string(dispatch.group_segment_bytes) +
           " bytes of shared memory are more than a workgroup's " +
           std::to_string(family.lds_bytes >> 10) + " KiB";
  }
  if (dispatch.private_segment_bytes > kMaxScratchBytes) {
    return std::to_string(dispatch.private_segment_bytes) +
           " bytes of scratch are more than a lane's 256 KiB";
  }
  return "";
}

class CachingInterpreter final : public Interpreter {
 public:
  CachingInterpreter(const Family& family, const AddressSpace& memory)
      : family_(family), memory_(memory) {}

  std::optional<KernelInfo> inspect(uint64_t address) const override {
    const std::optional<Descriptor> descriptor = Descriptor::read(memory_, address);
    return descriptor ? std::optional(descriptor->info(family_)) : std::nullopt;
  }

  std::optional<Fault> run(const Dispatch& dispatch, Counters& counters) override {
    const std::optional<Descriptor> descriptor = Descriptor::read(memory_, dispatch.descriptor);
    std::string objection = descriptor ? find_objection(dispatch, family_)
                                       : "the kernel descriptor at " + hex(dispatch.descriptor) +
                                             " is outside every allocation";
    if (!objection.empty()) return Fault{FaultKind::BadDispatch, 0, 0, std::move(objection)};
    const std::shared_ptr<Program> program = find_program(
        dispatch.descriptor + descriptor->entry_offset, descriptor->info(family_).wave_size);
    return launch(dispatch, *descriptor, family_, memory_, *program, counters);
  }

  void forget_code(uint64_t address, uint64_t size) override {
    const std::lock_guard lock(mutex_);
    std::erase_if(programs_,
                  [&](const auto& entry) { return entry.second->has_code_in(address, size); });
  }

 private:
  std::shared_ptr<Program> find_program(uint64_t entry, uint32_t wave_size) {
    const std::lock_guard lock(mutex_);
    CodeReader& reader = readers_.try_emplace(wave_size, family_, wave_size, memory_).first->second;
    std::shared_ptr<Program>& program = programs_[{entry, wave_size}];
    if (!program) program = std::make_shared<Program>(reader);
    return program;
  }

  const Family& family_;
  const AddressSpace& memory_;
  std::mutex mutex_;
  std::map<uint32_t, CodeReader> readers_;  // by wave size
  std::map<std::pair<uint64_t, uint32_t>, std::shared_ptr<Program>> programs_;
};

}  // namespace

std::unique_ptr<Interpreter> Interpreter::create(std::string_view target,
                                                 const AddressSpace& memory) {
  const Family* family = find_family(target);
  return family ? std::make_unique<CachingInterpreter>(*family, memory) : nullptr;
}

}  // namespace kermes::sim::isa
