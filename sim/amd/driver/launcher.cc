#include "driver/launcher.h"

#include "driver/symbols.h"
#include "isa/descriptor.h"

namespace kermes::sim {
namespace {

// Hardware would run on through most of these. They take the nearest error that it does have.
QueueError queue_error(isa::FaultKind kind) {
  switch (kind) {
    case isa::FaultKind::Memory:
      return QueueError::PageFault;
    case isa::FaultKind::Lds:
    case isa::FaultKind::Scratch:
      return QueueError::ApertureViolation;
    case isa::FaultKind::IllegalInstruction:
      return QueueError::IllegalInstruction;
    case isa::FaultKind::BadDispatch:
      return QueueError::BadPacket;
    default:
      return QueueError::Trap;
  }
}

}  // namespace

Launcher::Launcher(Process& process, size_t gpu, Lease& lease)
    : process_(process), gpu_(gpu), lease_(lease) {}

Kernel Launcher::identify(uint64_t descriptor) {
  if (!interpreter_) {
    interpreter_ = isa::Interpreter::create(process_.machine.cards[gpu_]->target, *this);
  }
  if (!interpreter_) {
    throw QueueFault{QueueError::BadCode, "this card can be listed, but cannot run kernels"};
  }
  const Buffer* buffer = lease_.hold(descriptor);
  const auto info = buffer ? interpreter_->inspect(descriptor) : std::nullopt;
  if (!info) {
    throw QueueFault{descriptor ? QueueError::PageFault : QueueError::BadCode,
                     "the kernel object at " + hex(descriptor) + " lies outside every allocation",
                     descriptor};
  }

  const auto [entry, added] = current_code(*buffer).kernels.try_emplace(descriptor);
  if (added) {
    // ROCr's own kernels are bare code, each at the start of a buffer in system memory.
    const auto name = kernel_name(*buffer, descriptor);
    const bool runtime = !name && !buffer->is_vram() && descriptor == buffer->base;
    entry->second = {{name.value_or(runtime ? "rocr_blit" : hex(descriptor)), runtime, info->vgprs,
                      info->scratch_bytes},
                     info->wave_size};
    if (const auto fields = isa::Descriptor::read(*this, descriptor); fields && !runtime) {
      entry->second.argument_bytes = fields->kernarg_bytes;
    }
  }
  return entry->second;
}

std::optional<QueueFault> Launcher::run(const Kernel& kernel, bool barrier_bit,
                                        const isa::Dispatch& dispatch) {
  operation_ = process_.fences.begin(gpu_, kernel.description());
  isa::Counters counters;
  const auto fault = interpreter_->run(dispatch, counters);
  watchers_.clear();
  count(kernel, barrier_bit, counters);
  if (!fault || fault->kind == isa::FaultKind::Cancelled) return std::nullopt;
  return QueueFault{queue_error(fault->kind), kernel.description() + ": " + fault->message,
                    fault->address};
}

std::optional<isa::Allocation> Launcher::find(uint64_t address) const {
  const Buffer* buffer = lease_.hold(address);
  if (!buffer) return std::nullopt;
  isa::Allocation allocation = *buffer;
  if (buffer->writes) {
    allocation.watcher = &watchers_.try_emplace(buffer->handle, *this, *buffer).first->second;
  }
  return allocation;
}

// ROCr invalidates the instruction caches after each load. Decoding every kernel again each time
// would be slow, so only the buffers that did change are forgotten.
Launcher::Code& Launcher::current_code(const Buffer& buffer) {
  Code& code = code_[buffer.base];
  const uint64_t invalidations = process_.code_invalidations;
  if (code.handle == buffer.handle && code.invalidations == invalidations) return code;
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(buffer.host), buffer.size});
  if (code.handle != buffer.handle || code.hash != hash) {
    interpreter_->forget_code(buffer.base, buffer.size);
    code = {.handle = buffer.handle, .hash = hash};
  }
  code.invalidations = invalidations;
  return code;
}

void Launcher::count(const Kernel& kernel, bool barrier_bit, const isa::Counters& counters) {
  process_.stats.add_launch(
      kernel.identity,
      {1, barrier_bit, counters.instructions, counters.matrix_instructions, counters.bytes_read,
       counters.bytes_written, counters.cache_lines, counters.lds_bank_conflicts});
}

}  // namespace kermes::sim
