#include "isa/launch.h"

#include <algorithm>
#include <cfenv>
#include <numeric>
#include <utility>

#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

using WavePtr = std::unique_ptr<Wave>;

// SplitMix64, so that a seed means the same order with every C++ library.
class Shuffler {
 public:
  explicit Shuffler(uint64_t seed) : state_(seed) {}

  uint64_t below(uint64_t limit) {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % limit;
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

// The calling thread may have inherited flush-to-zero from the program under simulation.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

class Launch {
 public:
  Launch(const Dispatch& dispatch, const Descriptor& descriptor, const Family& family,
         const AddressSpace& memory, Program& program, Counters& counters)
      : dispatch_(dispatch),
        descriptor_(descriptor),
        family_(family),
        program_(program),
        counters_(counters),
        memory_(memory, family.cache_line_bytes, counters, dispatch.races),
        lds_(dispatch.group_segment_bytes, family.banks, counters),
        shuffler_(dispatch.seed) {}

  void run_grid();
  Fault explain(const Stop& stop);

 private:
  void run_workgroup();
  void pass_barrier();
  WavePtr start_wave(uint32_t number, const Index3& shape);
  void take_turn(WavePtr wave, std::vector<WavePtr>& waiting);
  Flow run_wave(Wave& wave);
  void check_cancelled() const;

  // Waves are large, so each thread keeps those that it has finished with.
  static inline thread_local std::vector<WavePtr> spare_waves_;

  const Dispatch& dispatch_;
  const Descriptor& descriptor_;
  const Family& family_;
  Program& program_;
  Counters& counters_;
  GlobalMemory memory_;
  Lds lds_;
  Shuffler shuffler_;
  const Instruction* entry_ = nullptr;
  std::vector<uint32_t> preloaded_;
  // Where the launch stands, for the message of a fault.
  Index3 workgroup_ = {};
  uint32_t wave_number_ = 0;
  uint64_t pc_ = dispatch_.descriptor + descriptor_.start_offset(family_);
};

void Launch::run_grid() {
  std::array<uint64_t, 3> groups;
  for (int d = 0; d < 3; ++d) {
    groups[d] = (uint64_t{dispatch_.grid[d]} + dispatch_.workgroup[d] - 1) / dispatch_.workgroup[d];
  }
  const uint64_t total = groups[0] * groups[1] * groups[2];
  if (total == 0) return;
  entry_ = program_.at(pc_);
  preloaded_ = descriptor_.preload(family_, dispatch_.kernarg, memory_);
  // A stride that shares no factor with the total visits every workgroup once.
  uint64_t stride = shuffler_.below(total) + 1;
  while (std::gcd(stride, total) != 1) --stride;
  uint64_t index = shuffler_.below(total);
  for (uint64_t done = 0; done < total; ++done, index = (index + stride) % total) {
    workgroup_[0] = index % groups[0];
    workgroup_[1] = index / groups[0] % groups[1];
    workgroup_[2] = index / groups[0] / groups[1];
    check_cancelled();
    run_workgroup();
  }
}

void Launch::run_workgroup() {
  Index3 shape;
  for (int d = 0; d < 3; ++d) {
    const uint32_t full = dispatch_.workgroup[d];
    shape[d] = std::min(full, dispatch_.grid[d] - workgroup_[d] * full);
  }
  const uint32_t lanes = descriptor_.info(family_).wave_size;
  std::vector<uint32_t> numbers((shape[0] * shape[1] * shape[2] + lanes - 1) / lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  shuffler_.shuffle(numbers);

  lds_.begin_workgroup();
  if (dispatch_.races) dispatch_.races->begin_workgroup();
  std::vector<WavePtr> waiting;
  for (const uint32_t number : numbers) take_turn(start_wave(number, shape), waiting);
  pass_barrier();
  while (!waiting.empty()) {
    shuffler_.shuffle(waiting);
    for (WavePtr& wave : std::exchange(waiting, {})) take_turn(std::move(wave), waiting);
    pass_barrier();
  }
}

void Launch::pass_barrier() {
  lds_.pass_barrier();
  if (dispatch_.races) dispatch_.races->pass_barrier();
}

WavePtr Launch::start_wave(uint32_t number, const Index3& shape) {
  if (spare_waves_.empty()) spare_waves_.push_back(std::make_unique<Wave>());
  WavePtr wave = std::move(spare_waves_.back());
  spare_waves_.pop_back();
  wave->number = number;
  wave->next = entry_;
  wave->memory = &memory_;
  wave->lds = &lds_;
  descriptor_.start(*wave, family_, dispatch_, preloaded_, workgroup_, shape);
  return wave;
}

void Launch::take_turn(WavePtr wave, std::vector<WavePtr>& waiting) {
  wave_number_ = wave->number;
  if (dispatch_.races) dispatch_.races->begin_turn();
  const Flow flow = run_wave(*wave);
  lds_.end_turn();
  if (dispatch_.races) dispatch_.races->end_turn();
  (flow == Flow::Barrier ? waiting : spare_waves_).push_back(std::move(wave));
}

Flow Launch::run_wave(Wave& wave) {
  for (const Instruction* instruction = wave.next;;) {
    pc_ = instruction->pc;
    ++counters_.instructions;
    counters_.matrix_instructions += instruction->is_matrix;
    if (!wave.waits.idle()) {
      for (const Probe& probe : instruction->probes) wave.waits.check(probe);
    }
    const Flow flow = instruction->execute(wave);
    if (flow == Flow::Next) [[likely]] {
      instruction = program_.after(*instruction);
    } else if (flow == Flow::Jump) {
      check_cancelled();
      instruction = program_.jump(*instruction, wave.jump_target);
    } else {
      if (flow == Flow::Barrier) wave.next = program_.after(*instruction);
      return flow;
    }
  }
}

void Launch::check_cancelled() const {
  if (dispatch_.cancel != nullptr && dispatch_.cancel->load(std::memory_order_relaxed)) {
    throw Stop{FaultKind::Cancelled, "the kernel was cancelled"};
  }
}

Fault Launch::explain(const Stop& stop) {
  const uint64_t pc = stop.pc != 0 ? stop.pc : pc_;
  const uint64_t entry = dispatch_.descriptor + descriptor_.entry_offset;
  std::string message = stop.reason + ": `" + program_.text_at(pc) + "` at " + hex(pc);
  if (pc >= entry) message += " (entry + " + hex(pc - entry) + ")";
  message += ", in wave " + std::to_string(wave_number_) + " of workgroup (" +
             std::to_string(workgroup_[0]) + ", " + std::to_string(workgroup_[1]) + ", " +
             std::to_string(workgroup_[2]) + ")";
  return {stop.kind, pc, stop.address, std::move(message)};
}

}  // namespace

std::optional<Fault> launch(const Dispatch& dispatch, const Descriptor& descriptor,
                            const Family& family, const AddressSpace& memory, Program& program,
                            Counters& counters) {
  const DefaultFloatEnvironment environment;
  Launch launch(dispatch, descriptor, family, memory, program, counters);
  try {
    launch.run_grid();
  } catch (const Stop& stop) {
    return launch.explain(stop);
  }
  return std::nullopt;
}

}  // namespace kermes::sim::isa
