#include "tensorflow/suspects.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "pjrt/error.h"
#include "tensorflow/c_api.h"
#include "tensorflow/fault.h"

namespace kermes::tensorflow::suspects {
namespace {

// A loop that downloads nothing would gather checks without end, so at this many they are read.
constexpr size_t kMostChecks = 64;

// The outcome of one run of a check.
class Verdict {
 public:
  explicit Verdict(Buffer fault) : fault_(std::move(fault)) {}

  bool has_passed() const { return has_passed_; }

  const std::optional<Error>& wait() {
    std::lock_guard lock(mutex_);
    if (fault_) {
      error_ = read_fault(fault_.get());
      has_passed_ = !error_;
      fault_.reset();
    }
    return error_;
  }

 private:
  std::mutex mutex_;
  Buffer fault_;
  std::optional<Error> error_;
  std::atomic<bool> has_passed_ = false;
};

using Verdicts = std::vector<std::shared_ptr<Verdict>>;

class Table {
 public:
  // Adds those that are not there yet, and not known to have passed.
  void collect(PJRT_Buffer* buffer, Verdicts& into) {
    if (size_ == 0) return;
    std::lock_guard lock(mutex_);
    auto found = verdicts_.find(buffer);
    if (found == verdicts_.end()) return;
    for (const auto& verdict : found->second) {
      if (!verdict->has_passed() && !std::ranges::count(into, verdict)) into.push_back(verdict);
    }
  }

  // The old ones are destroyed outside the lock, since they destroy buffers.
  Verdicts exchange(PJRT_Buffer* buffer, Verdicts verdicts) {
    if (size_ == 0 && verdicts.empty()) return {};
    std::lock_guard lock(mutex_);
    auto old = verdicts_.extract(buffer);
    if (!verdicts.empty()) verdicts_.emplace(buffer, std::move(verdicts));
    size_ = verdicts_.size();
    return old ? std::move(old.mapped()) : Verdicts();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<PJRT_Buffer*, Verdicts> verdicts_;
  std::atomic<size_t> size_ = 0;
};

Table& table() {
  static Table& one = *new Table;  // TensorFlow destroys buffers while the process exits.
  return one;
}

PJRT_Api plain;

void clear(const Verdicts& verdicts) {
  for (const auto& verdict : verdicts) {
    if (const std::optional<Error>& error = verdict->wait()) throw Error(*error);
  }
}

// Leaves at most the first that has failed.
void settle(Verdicts& verdicts) {
  auto failed = std::ranges::find_if(verdicts, [](auto& one) { return one->wait().has_value(); });
  verdicts = failed == verdicts.end() ? Verdicts() : Verdicts{*failed};
}

}  // namespace

struct Deferral::State {
  static inline thread_local State* current = nullptr;
  State* outer = std::exchange(current, this);
  Verdicts own;
  bool is_taken = false;
};

namespace {

PJRT_Error* execute(PJRT_LoadedExecutable_Execute_Args* args) {
  Deferral::State* deferral = Deferral::State::current;
  Verdicts verdicts;
  for (size_t i = 0; i < args->num_args; ++i) table().collect(args->argument_lists[0][i], verdicts);
  if (!deferral) {
    clear(verdicts);
    return plain.PJRT_LoadedExecutable_Execute(args);
  }
  if (verdicts.size() >= kMostChecks) settle(verdicts);
  verdicts.insert(verdicts.end(), deferral->own.begin(), deferral->own.end());
  if (PJRT_Error* error = plain.PJRT_LoadedExecutable_Execute(args)) return error;
  size_t count = verdicts.empty() ? 0 : client->count_results(args->executable);
  for (PJRT_Buffer* result : std::span(args->output_lists[0], count)) {
    table().exchange(result, verdicts);
    deferral->is_taken = true;
  }
  return nullptr;
}

PJRT_Error* download(PJRT_Buffer_ToHostBuffer_Args* args) {
  suspects::clear(args->src);
  return plain.PJRT_Buffer_ToHostBuffer(args);
}

PJRT_Error* destroy(PJRT_Buffer_Destroy_Args* args) {
  table().exchange(args->buffer, {});
  return plain.PJRT_Buffer_Destroy(args);
}

template <auto kCall, typename Args>
PJRT_Error* copy(Args* args) {
  PJRT_Error* error = (plain.*kCall)(args);
  if (!error) inherit(args->dst_buffer, args->buffer);
  return error;
}

template <auto kFunction, typename Args>
PJRT_Error* catching(Args* args) {
  try {
    return kFunction(args);
  } catch (const Error& error) {
    return new pjrt::ApiError{static_cast<PJRT_Error_Code>(to_status_code(error.code())),
                              error.what()};
  }
}

}  // namespace

PJRT_Api track(const PJRT_Api& api) {
  PJRT_Api tracking = plain = api;
  tracking.PJRT_LoadedExecutable_Execute = catching<execute>;
  tracking.PJRT_Buffer_ToHostBuffer = catching<download>;
  tracking.PJRT_Buffer_Destroy = destroy;
  tracking.PJRT_Buffer_CopyToDevice = copy<&PJRT_Api::PJRT_Buffer_CopyToDevice>;
  tracking.PJRT_Buffer_CopyToMemory = copy<&PJRT_Api::PJRT_Buffer_CopyToMemory>;
  return tracking;
}

void inherit(PJRT_Buffer* made, PJRT_Buffer* source) {
  Verdicts verdicts;
  table().collect(made, verdicts);
  table().collect(source, verdicts);
  if (verdicts.size() >= kMostChecks) settle(verdicts);
  table().exchange(made, std::move(verdicts));
}

void clear(PJRT_Buffer* buffer) {
  Verdicts verdicts;
  table().collect(buffer, verdicts);
  clear(verdicts);
}

Deferral::Deferral() : state_(std::make_unique<State>()) {}

Deferral::~Deferral() { State::current = state_->outer; }

void Deferral::add(Buffer fault) {
  // The op takes the same inputs as its check, so it has their suspicions in any case.
  table().exchange(fault.get(), {});
  state_->own.push_back(std::make_shared<Verdict>(std::move(fault)));
  state_->is_taken = false;
}

void Deferral::finish() {
  if (!state_->is_taken) clear(state_->own);
}

}  // namespace kermes::tensorflow::suspects
