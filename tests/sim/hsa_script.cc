// Drives ROCr from a script on standard input, one command a line; see Session::run. Buffers hold
// 32-bit words, and a place is NAME, NAME+WORDS or NAME-WORDS. It exits with 3 when ROCr reports a
// fault.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <vector>

#include "../unit/thread_states.h"

namespace {

constexpr uint16_t kWorkgroupSize = 128;
constexpr uint32_t kQueueSize = 64;
constexpr uint32_t kKernargWords = 128;

[[noreturn]] void finish(int status, const std::string& message) {
  std::cout << message << '\n';
  _exit(status);
}

void check(hsa_status_t status) {
  if (status != HSA_STATUS_SUCCESS) finish(1, "status " + std::to_string(status));
}

template <typename T>
hsa_status_t collect(T item, void* items) {
  static_cast<std::vector<T>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, uint32_t wanted_flag) {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(hsa_amd_agent_iterate_memory_pools(agent, collect, &pools));
  for (const auto pool : pools) {
    uint32_t flags = 0;
    check(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
    if (flags & wanted_flag) return pool;
  }
  finish(1, "no such pool");
}

hsa_amd_memory_pool_t device_pool(hsa_agent_t gpu) {
  return find_pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

hsa_signal_t create_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  check(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

void wait_for_zero(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

// The thread of a simulated queue naps whenever it finds nothing to do. Between the starts of two
// naps it has looked at the queue afresh.
void wait_until_queues_are_stuck() {
  bool found = false;
  for (const auto& [id, before] : kermes::other_threads()) {
    if (before.name != "kermes-sim") continue;
    found = true;
    kermes::wait_until(
        [&] { return kermes::other_threads().at(id).times_blocked >= before.times_blocked + 2; });
  }
  if (!found) finish(1, "no queue has a thread");
  kermes::wait_until_others_are_blocked();
}

class Session {
 public:
  Session() {
    check(hsa_init());
    check(hsa_amd_register_system_event_handler(
        [](const hsa_amd_event_t*, void*) -> hsa_status_t { finish(3, "memory fault"); }, nullptr));
    check(hsa_iterate_agents(collect, &gpus_));
    cpu_ = gpus_.front();
    gpus_.erase(gpus_.begin());
    pending_ = create_signal(0);
    kernargs_ = allocate(false, kQueueSize * kKernargWords);
    use_gpu(0);
  }
  Session(const Session&) = delete;
  ~Session() {
    check(hsa_queue_destroy(queue_));
    if (other_queue_) check(hsa_queue_destroy(other_queue_));
    check(hsa_shut_down());
  }

  void run(const std::string& line) {
    words_ = std::istringstream(line);
    const std::string command = word();
    if (command.empty()) return;
    if (command == "list") return list();
    if (command == "gpu") return use_gpu(number());
    if (command == "load") return load(word());
    if (command == "unload") return check(hsa_executable_destroy(executable_));
    if (command == "alloc") return allocate();  // NAME device|host|unpinned WORDS
    if (command == "free") return check(hsa_amd_memory_pool_free(place()));
    if (command == "share") return share();        // NAME, with the current GPU
    if (command == "store") return store();        // PLACE VALUE ...
    if (command == "print") return print();        // PLACE WORDS
    if (command == "await") return await();        // PLACE
    if (command == "copy") return copy(true);      // TO FROM WORDS, by a copy engine
    if (command == "blit") return copy(false);     // the same, by ROCr's own kernel
    if (command == "header") return header();      // BARRIER ACQUIRE RELEASE, for later packets
    if (command == "dispatch") return dispatch();  // KERNEL WORK-ITEMS ARGUMENT ...
    if (command == "workgroup") return void(workgroup_ = number());  // whatever the grid
    if (command == "signals") return void(signalled_ = number());  // whether later packets have one
    if (command == "and") return barrier(HSA_PACKET_TYPE_BARRIER_AND);  // SIGNAL ...
    if (command == "or") return barrier(HSA_PACKET_TYPE_BARRIER_OR);
    if (command == "until") return barrier_value();  // SIGNAL MASK eq|ne|lt|gte|reserved VALUE
    if (command == "set") return set();              // SIGNAL VALUE
    if (command == "notify") return notify();        // SIGNAL, which a barrier packet clears
    if (command == "swap") return swap_queues();     // with a second one on the same GPU
    if (command == "clear") return hsa_signal_store_screlease(signal(word()), 0);
    if (command == "ring") return ring();
    if (command == "wait") return ring(), wait_for_zero(pending_);
    if (command == "settle") return wait_until_queues_are_stuck();
    finish(1, "unknown command " + command);
  }

 private:
  std::string word() {
    std::string text;
    words_ >> text;
    return text;
  }
  uint64_t number() { return std::stoull(word()); }
  uint32_t* place() { return place(word()); }
  uint32_t* place(const std::string& text) {
    const size_t sign = text.find_first_of("+-");
    return buffers_.at(text.substr(0, sign)) + (sign == text.npos ? 0 : stoll(text.substr(sign)));
  }
  hsa_signal_t signal(const std::string& name) {
    if (!signals_.contains(name)) signals_[name] = create_signal(1);
    return signals_[name];
  }

  void list() {
    for (const hsa_agent_t gpu : gpus_) {
      char target[64] = {}, product[64] = {};
      size_t bytes = 0;
      check(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, target));
      check(hsa_agent_get_info(gpu, hsa_agent_info_t(HSA_AMD_AGENT_INFO_PRODUCT_NAME), product));
      check(hsa_amd_memory_pool_get_info(device_pool(gpu), HSA_AMD_MEMORY_POOL_INFO_SIZE, &bytes));
      std::cout << target << ", " << product << ", " << (bytes >> 20) << " MiB\n";
    }
  }

  void use_gpu(size_t index) {
    if (queue_) check(hsa_queue_destroy(queue_));
    gpu_ = gpus_.at(index);
    create_queue();
  }

  void swap_queues() {
    std::swap(queue_, other_queue_);
    std::swap(kernargs_, other_kernargs_);
    if (queue_) return;
    kernargs_ = allocate(false, kQueueSize * kKernargWords);
    create_queue();
  }

  void create_queue() {
    const auto on_error = [](hsa_status_t status, hsa_queue_t*, void*) {
      finish(3, "queue error " + std::to_string(status));
    };
    check(hsa_queue_create(gpu_, kQueueSize, HSA_QUEUE_TYPE_SINGLE, on_error, nullptr, 0, 0,
                           &queue_));
  }

  void load(const std::string& path) {
    std::ifstream file(path);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    hsa_code_object_reader_t reader;
    check(hsa_code_object_reader_create_from_memory(bytes.data(), bytes.size(), &reader));
    check(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, nullptr,
                                    &executable_));
    check(hsa_executable_load_agent_code_object(executable_, gpu_, reader, nullptr, nullptr));
    check(hsa_executable_freeze(executable_, nullptr));
    check(hsa_code_object_reader_destroy(reader));
  }

  uint32_t* allocate(bool on_device, size_t words) {
    const auto pool = on_device ? device_pool(gpu_)
                                : find_pool(cpu_, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
    void* memory = nullptr;
    check(hsa_amd_memory_pool_allocate(pool, words * sizeof(uint32_t), 0, &memory));
    if (!on_device) check(hsa_amd_agents_allow_access(gpus_.size(), gpus_.data(), nullptr, memory));
    return static_cast<uint32_t*>(memory);
  }

  void allocate() {
    const std::string name = word(), kind = word();
    const size_t words = number();
    buffers_[name] = kind == "unpinned" ? new uint32_t[words]() : allocate(kind == "device", words);
  }

  void share() { check(hsa_amd_agents_allow_access(1, &gpu_, nullptr, place())); }

  void store() {
    uint32_t* to = place();
    for (uint32_t value = 0; words_ >> value;) *to++ = value;
  }

  void print() {
    const uint32_t* from = place();
    for (size_t count = number(); count > 0; --count) std::cout << *from++ << ' ';
    std::cout << '\n';
  }

  void await() {
    for (const volatile uint32_t* flag = place(); *flag == 0;) usleep(1000);
  }

  void copy(bool by_engine) {
    void* to = place();
    const void* from = place();
    const size_t bytes = number() * sizeof(uint32_t);
    if (!by_engine) return check(hsa_memory_copy(to, from, bytes));
    const hsa_signal_t done = create_signal(1);
    check(hsa_amd_memory_async_copy(to, gpu_, from, cpu_, bytes, 0, nullptr, done));
    wait_for_zero(done);
    check(hsa_signal_destroy(done));
  }

  void header() {
    const std::map<std::string, int> scopes = {
        {"none", 0}, {"agent", 1}, {"system", 2}, {"reserved", 3}};
    header_ = number() << HSA_PACKET_HEADER_BARRIER;
    header_ |= scopes.at(word()) << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE;
    header_ |= scopes.at(word()) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  }

  void dispatch() {
    hsa_executable_symbol_t symbol;
    check(hsa_executable_get_symbol_by_name(executable_, (word() + ".kd").c_str(), &gpu_, &symbol));
    hsa_kernel_dispatch_packet_t packet = {};
    packet.setup = packet.workgroup_size_y = packet.workgroup_size_z = 1;
    packet.grid_size_y = packet.grid_size_z = 1;
    packet.grid_size_x = number();
    packet.workgroup_size_x =
        workgroup_ ? workgroup_ : std::min<uint32_t>(kWorkgroupSize, packet.grid_size_x);
    const auto get = [&](hsa_executable_symbol_info_t what, void* value) {
      check(hsa_executable_symbol_get_info(symbol, what, value));
    };
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet.group_segment_size);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size);
    packet.kernarg_address =
        kernargs_ + hsa_queue_load_write_index_relaxed(queue_) % kQueueSize * kKernargWords;
    auto* argument = static_cast<uint64_t*>(packet.kernarg_address);
    for (std::string text; words_ >> text;) {
      *argument++ = isdigit(text[0]) ? stoull(text) : reinterpret_cast<uint64_t>(place(text));
    }
    submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, packet);
  }

  void barrier(hsa_packet_type_t type) {
    hsa_barrier_and_packet_t packet = {};
    hsa_signal_t* dependency = packet.dep_signal;
    for (std::string name; words_ >> name;) *dependency++ = signal(name);
    submit(type, packet);
  }

  void barrier_value() {
    const std::map<std::string, int> conditions = {
        {"eq", 0}, {"ne", 1}, {"lt", 2}, {"gte", 3}, {"reserved", 4}};
    hsa_amd_barrier_value_packet_t packet = {};
    packet.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
    packet.signal = signal(word());
    packet.mask = number();
    packet.cond = conditions.at(word());
    packet.value = number();
    submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, std::bit_cast<hsa_barrier_and_packet_t>(packet));
  }

  void notify() {
    submit(HSA_PACKET_TYPE_BARRIER_AND,
           hsa_barrier_and_packet_t{.completion_signal = signal(word())});
  }

  void set() {
    const hsa_signal_t target = signal(word());
    hsa_signal_store_screlease(target, number());
  }

  // The doorbell is left for later, so that a script decides which packets arrive together.
  template <typename Packet>
  void submit(hsa_packet_type_t type, Packet packet) {
    if (signalled_ && !packet.completion_signal.handle) {
      hsa_signal_add_relaxed(pending_, 1);
      packet.completion_signal = pending_;
    }
    packet.header = HSA_PACKET_TYPE_INVALID;
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
    Packet& slot = static_cast<Packet*>(queue_->base_address)[index % queue_->size];
    slot = packet;
    __atomic_store_n(&slot.header, header_ | type, __ATOMIC_RELEASE);
  }

  void ring() {
    const uint64_t written = hsa_queue_load_write_index_relaxed(queue_);
    hsa_signal_store_screlease(queue_->doorbell_signal, written - 1);
  }

  std::istringstream words_;
  hsa_agent_t cpu_ = {}, gpu_ = {};
  std::vector<hsa_agent_t> gpus_;
  hsa_queue_t* queue_ = nullptr;
  uint32_t* kernargs_ = nullptr;
  hsa_queue_t* other_queue_ = nullptr;
  uint32_t* other_kernargs_ = nullptr;
  hsa_executable_t executable_ = {};
  hsa_signal_t pending_ = {};  // counts the packets that have not completed
  bool signalled_ = true;
  uint16_t workgroup_ = 0;
  uint16_t header_ = 1 << HSA_PACKET_HEADER_BARRIER |
                     HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                     HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  std::map<std::string, uint32_t*> buffers_;
  std::map<std::string, hsa_signal_t> signals_;
};

}  // namespace

// The line "restart" shuts ROCr down and starts it again.
int main() try {
  std::cout << std::unitbuf;  // Some scripts end in a crash.
  while (std::cin) {
    Session session;
    for (std::string line; std::getline(std::cin, line) && line != "restart";) session.run(line);
  }
} catch (const std::exception& error) {
  finish(1, error.what());
}
