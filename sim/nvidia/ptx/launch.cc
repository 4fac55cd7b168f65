#include "ptx/launch.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <ranges>

namespace ptx {
namespace {

[[noreturn]] void misuse(const std::string& what) { throw Fault(Fault::Cause::Other, what); }

struct Thread {
  enum class State { Running, Waiting, Exited };
  struct Copy {
    Word to, from, bytes;
  };

  int number = 0;
  std::vector<Word> registers;
  std::vector<char> local;
  const Instruction* next = nullptr;  // While it waits, the one at which it does.
  State state = State::Running;
  bool carry = false;
  std::vector<Copy> copies;

  Word& operand(size_t at, size_t element = 0) { return registers[next->operands[at][element]]; }
};

Word aligned_address(Thread& thread, size_t operand, size_t bytes) {
  Word address = thread.operand(operand) + thread.next->offsets[operand];
  if (address % bytes != 0) throw Fault(Fault::Cause::Alignment, "a misaligned address");
  return address;
}

char* within(std::span<char> memory, Word address, size_t bytes) {
  if (address < memory.size() && address + bytes <= memory.size()) return &memory[address];
  throw Fault(Fault::Cause::Address, "an access outside the thread's own memory");
}

// In global memory, the one for F32 flushes denormals.
Word atomic_sum(const Instruction& x, Word a, Word b) {
  if (x.types[0].kind != 'f') return a + b;
  if (x.types[0].bits == 64) {
    return std::bit_cast<Word>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  }
  auto flushed = [&](float value) {
    return x.space == Space::Global && std::fpclassify(value) == FP_SUBNORMAL ? value * 0 : value;
  };
  auto real = [&](Word word) { return flushed(std::bit_cast<float>(static_cast<uint32_t>(word))); };
  return std::bit_cast<uint32_t>(flushed(real(a) + real(b)));
}

class Block {
 public:
  Block(const Program& program, const Launch& launch, GlobalMemory& memory, unsigned number)
      : arguments_(launch.arguments),
        global_(memory),
        shared_(launch.shared_bytes),
        threads_(launch.threads) {
    for (int i = 0; Thread& thread : threads_) {
      thread = {i++, program.initial_registers, std::vector<char>(program.local_bytes, -1),
                program.code.data()};
      thread.registers[kThreadRegister] = thread.number;
      thread.registers[kBlockRegister] = number;
    }
  }

  void run() {
    do {
      for (Thread& thread : threads_ | std::views::reverse) {
        if (thread.state == Thread::State::Running) advance(thread);
      }
      for (Thread& thread : threads_) {
        if (thread.state == Thread::State::Waiting && thread.next->kind != Kind::Barrier)
          meet(thread);
      }
    } while (count(Thread::State::Running) > 0 || pass_barrier());
  }

 private:
  size_t count(Thread::State state) const {
    return std::ranges::count(threads_, state, &Thread::state);
  }

  // Until it waits, exits or comes to an atomic, where the others get their chance to interfere.
  void advance(Thread& thread) try {
    Word* r = thread.registers.data();
    for (bool has_moved = false;; has_moved = true) {
      const Instruction& x = *thread.next;
      if (x.guard >= 0 && (r[x.guard] & 1) != x.runs_if) {
        ++thread.next;
      } else if (x.kind == Kind::Compute) {
        auto source = [&](int i) { return x.widths[i].extend(r[x.registers[i]]); };
        if (x.rounding != FE_TONEAREST) std::fesetround(x.rounding);
        Word result = x.function({x, source(1), source(2), source(3), source(4), thread.carry});
        if (x.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
        r[x.registers[0]] = x.widths[0].extend(result);
        ++thread.next;
      } else if (x.kind == Kind::Branch) {
        thread.next += x.distance;
      } else if (x.kind >= Kind::Return) {
        thread.state = x.kind == Kind::Return ? Thread::State::Exited : Thread::State::Waiting;
        return;
      } else if (x.kind == Kind::Atomic && has_moved) {
        return;
      } else {
        move_data(thread, x);
        ++thread.next;
      }
    }
  } catch (const Fault& fault) {
    throw Fault(fault.cause, std::string(fault.what()) + ", by thread " +
                                 std::to_string(thread.number) + " at `" + thread.next->text + '`');
  }

  void move_data(Thread& thread, const Instruction& x) {
    std::array<char, 32> buffer{};
    auto gather = [&](size_t operand, size_t bytes) {
      for (size_t i = 0; i < x.operands[operand].size(); ++i) {
        std::memcpy(&buffer[i * bytes], &thread.operand(operand, i), bytes);
      }
    };
    auto scatter = [&](size_t bytes) {
      for (size_t i = 0; i < x.operands[0].size(); ++i) {
        Word word = 0;
        std::memcpy(&word, &buffer[i * bytes], bytes);
        thread.operand(0, i) = x.types[0].extend(word);
      }
    };
    size_t bytes = x.types.empty() ? 0 : x.types[0].bits / 8;
    switch (x.kind) {
      case Kind::Pack:
      case Kind::Unpack:
        gather(1, bytes / x.operands[1].size());
        return scatter(bytes / x.operands[0].size());
      case Kind::Load:
        read(thread, thread.number, buffer.data(), bytes * x.operands[0].size());
        return scatter(bytes);
      case Kind::Store:
        gather(1, bytes);
        return write(thread, thread.number, 0, buffer.data(), bytes * x.operands[1].size());
      case Kind::Atomic:
        return update(thread, x, bytes);
      case Kind::StartCopy:
        bytes = thread.operand(2);
        thread.copies.push_back(
            {aligned_address(thread, 0, bytes), aligned_address(thread, 1, bytes), bytes});
        return shared_.start_copy(thread.number, thread.copies.back().to, bytes);
      default:
        for (auto [to, from, size] : thread.copies) {
          global_.read(from, buffer.data(), size);
          shared_.finish_copy(thread.number, to, buffer.data(), size);
        }
        thread.copies.clear();
    }
  }

  void read(Thread& thread, int reader, void* to, size_t bytes) {
    Word address = aligned_address(thread, 1, bytes);
    Space space = thread.next->space;
    if (space == Space::Global) return global_.read(address, to, bytes);
    if (space == Space::Shared) return shared_.read(reader, address, to, bytes);
    std::span parameters(reinterpret_cast<char*>(arguments_.data()),
                         sizeof(Word) * arguments_.size());
    std::memcpy(to, within(space == Space::Local ? thread.local : parameters, address, bytes),
                bytes);
  }

  void write(Thread& thread, int writer, size_t operand, const void* from, size_t bytes) {
    Word address = aligned_address(thread, operand, bytes);
    Space space = thread.next->space;
    if (space == Space::Global) return global_.write(address, from, bytes);
    if (space == Space::Shared) return shared_.write(writer, address, from, bytes);
    if (space == Space::Parameter) misuse("a write to a parameter");
    std::memcpy(within(thread.local, address, bytes), from, bytes);
  }

  void update(Thread& thread, const Instruction& x, size_t bytes) {
    if (!x.has("add") && !x.has("cas") && !x.has("exch")) misuse("an unknown atomic operation");
    Word old = 0, given = thread.operand(2) & x.types[0].mask;
    read(thread, SharedMemory::kAtomically, &old, bytes);
    Word result = x.has("add") ? atomic_sum(x, old, given) : given;
    if (x.has("cas")) result = old == given ? thread.operand(3) : old;
    write(thread, SharedMemory::kAtomically, 1, &result, bytes);
    thread.operand(0) = old;
  }

  static uint32_t mask_of(Thread& thread) {
    const Instruction& x = *thread.next;
    return x.kind == Kind::Multiply ? ~0U : thread.operand(x.operands.size() - 1);
  }

  // Runs the instruction at which `caller` waits, if all the lanes that it names have come.
  void meet(Thread& caller) {
    const Instruction& x = *caller.next;
    uint32_t mask = mask_of(caller);
    size_t first = caller.number / kLanes * kLanes;
    if (!(mask >> caller.number % kLanes & 1)) misuse("a lane is not in its own mask: " + x.text);
    std::vector<Thread*> members;
    std::array<Word*, kLanes> registers{};
    std::array<Word, kLanes> offered{};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (!(mask >> lane & 1)) continue;
      if (first + lane >= threads_.size()) misuse("a lane that does not exist is named: " + x.text);
      Thread& member = threads_[first + lane];
      if (member.state != Thread::State::Waiting || member.next != &x || mask_of(member) != mask)
        return;
      members.push_back(&member);
      registers[lane] = member.registers.data();
      offered[lane] = member.operand(1);
    }

    if (x.kind == Kind::Multiply) multiply(x, registers);
    Word ballot = 0;
    for (int lane = 0; lane < kLanes; ++lane) ballot |= (offered[lane] & 1) << lane;
    for (Thread* member : members) {
      if (x.kind == Kind::Ballot) member->operand(0) = ballot;
      if (x.kind == Kind::Shuffle) {
        Word source = (member->number ^ member->operand(2)) % kLanes;
        if (member->operand(3) != kLanes - 1) misuse("an unknown form of shuffle: " + x.text);
        if (!(mask >> source & 1)) misuse("a shuffle from a lane outside the mask: " + x.text);
        member->operand(0) = offered[source];
      }
      ++member->next;
      member->state = Thread::State::Running;
    }
  }

  // When no thread can run. `bar.sync` asks that the whole block reach the very same instruction.
  bool pass_barrier() {
    auto waiter = std::ranges::find(threads_, Thread::State::Waiting, &Thread::state);
    if (waiter == threads_.end()) return false;
    const Instruction* barrier = waiter->next;
    for (Thread& thread : threads_) {
      if (barrier->kind != Kind::Barrier || thread.next != barrier) {
        misuse("a deadlock: threads wait at `" + barrier->text + "` for others that never come");
      }
      ++thread.next;
      thread.state = Thread::State::Running;
    }
    shared_.pass_barrier();
    return true;
  }

  std::vector<Word> arguments_;
  GlobalMemory& global_;
  SharedMemory shared_;
  std::vector<Thread> threads_;
};

// The caller's thread may flush denormals.
struct DefaultFloatEnvironment {
  DefaultFloatEnvironment() {
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&callers); }

  std::fenv_t callers{};
};

}  // namespace

void run(const Program& program, const Launch& launch, GlobalMemory& memory) {
  DefaultFloatEnvironment environment;
  for (unsigned block = launch.blocks; block-- > 0;) Block(program, launch, memory, block).run();
}

}  // namespace ptx
