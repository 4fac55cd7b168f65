#include "runtime/ucx/network.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <utility>

namespace kermes::runtime::ucx {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kBeat = 1000ms, kLookUp = 100ms;
constexpr int kMostSilentBeats = 20;

// The one active message. Its header is the sender's index, and its data is why the sender has
// failed, or nothing for a heartbeat.
constexpr unsigned kNotice = 0;
constexpr size_t kLongestNotice = 4096;

struct OpenNetworks {
  std::mutex mutex;
  std::map<Network*, pid_t> owners;  // A forked child has the networks but not their threads.
};

OpenNetworks& open_networks() {
  static auto* networks = new OpenNetworks;
  return *networks;
}

Error closed_error() {
  return {ErrorCode::FailedPrecondition, "network: it was closed before this work had finished"};
}

void close_open_networks() {
  std::lock_guard lock(open_networks().mutex);
  for (auto [network, owner] : open_networks().owners) {
    if (owner == getpid()) network->close(closed_error(), Network::Peers::Leave);
  }
}

}  // namespace

Network::Network(const Options& options)
    : process_(options.node_id), timeout_(options.peer_timeout), peers_(options.num_nodes) {
  Interface interface = find_interface(options.listen_address);
  address_ = {interface.address, worker_.emplace(interface).address()};
}

Network::~Network() {
  if (!thread_.joinable()) return;
  {
    std::lock_guard lock(open_networks().mutex);
    open_networks().owners.erase(this);
  }
  close(closed_error(), Peers::Leave);
  thread_.join();
}

void Network::connect(std::span<const Address> addresses) {
  auto on_notice = [](void* network, const void* header, size_t header_size, void* data,
                      size_t size, const ucp_am_recv_param_t* /*how*/) {
    int process = -1;
    if (header_size == sizeof process) std::memcpy(&process, header, sizeof process);
    static_cast<Network*>(network)->hear(process, {static_cast<const char*>(data), size});
    return UCS_OK;
  };
  auto on_loss = [](void* peer, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    static_cast<Peer*>(peer)->connection = status;
  };
  ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                               UCP_AM_HANDLER_PARAM_FIELD_CB |
                                               UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                 .id = kNotice,
                                 .cb = on_notice,
                                 .arg = this};
  check(ucx_.ucp_worker_set_am_recv_handler(worker_->get(), &handler), "take notices");
  for (int i = 0; i < std::ssize(peers_); ++i) {
    Peer& peer = peers_[i];
    peer.name = cat("process ", i, " (", addresses[i].ip, ')');
    peer.has_spoken = i == process_;
    if (i != process_) peer.endpoint = worker_->connect(addresses[i].worker, {on_loss, &peer});
  }

  thread_ = std::thread(&Network::serve, this);
  {
    std::lock_guard lock(open_networks().mutex);
    open_networks().owners[this] = getpid();
    std::atexit(close_open_networks);
  }
  std::unique_lock lock(mutex_);
  for (const Peer& peer : peers_) {
    while (!peer.has_spoken) {
      if (peer.connection != UCS_OK || peer.silent_beats > kMostSilentBeats) {
        fail(ErrorCode::FailedPrecondition, "network: ", peers_[process_].name, " cannot reach ",
             peer.name, ": ",
             peer.connection == UCS_OK ? "No answer" : ucx_.ucs_status_string(peer.connection),
             ". Give each a listen_address that the other can connect to");
      }
      if (failure_) throw Error(*failure_);
      changed_.wait_for(lock, kLookUp);
    }
  }
}

void Network::serve() {
  pthread_setname_np(pthread_self(), "kermes-network");
  std::unique_lock lock(mutex_);
  for (auto next_beat = Clock::now(); !failure_;) {
    // This comes first: to write to a peer that has gone would discard its last words.
    bool is_idle = worker_->progress() && !failure_;
    if (Clock::now() >= next_beat) {
      next_beat = Clock::now() + kBeat;
      for (Peer& peer : peers_) ++peer.silent_beats;
      send_to_all("");
      is_idle = false;
    }
    lock.unlock();
    worker_->sleep(is_idle ? kLookUp : 0ms);
    lock.lock();
  }

  if (!notice_.empty()) send_to_all(notice_);
  std::vector<ucp_ep_h> endpoints;
  for (const Peer& peer : peers_) {
    if (peer.endpoint) endpoints.push_back(peer.endpoint);
  }
  worker_->disconnect(endpoints);
  worker_.reset();  // Nothing less stops a transfer that has begun.
  changed_.notify_all();
}

void Network::send_to_all(std::string_view notice) {
  ucp_request_param_t how{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
  for (const Peer& peer : peers_) {
    if (!peer.endpoint || peer.connection != UCS_OK) continue;
    ucs_status_ptr_t request = ucx_.ucp_am_send_nbx(
        peer.endpoint, kNotice, &process_, sizeof process_, notice.data(), notice.size(), &how);
    if (UCS_PTR_IS_PTR(request)) ucx_.ucp_request_free(request);  // It goes on by itself.
  }
}

void Network::hear(int process, std::string_view notice) {
  if (process < 0 || process >= std::ssize(peers_)) return;
  Peer& peer = peers_[process];
  peer.silent_beats = 0;
  if (!std::exchange(peer.has_spoken, true)) changed_.notify_all();
  if (notice.empty() || failure_) return;
  notice_ = notice;  // Passed on, or a third process might see this one go before it heard why.
  set_failure({ErrorCode::FailedPrecondition, notice_});
}

void Network::start(Transfer& transfer) {
  std::lock_guard lock(mutex_);
  if (failure_) throw Error(*failure_);
  transfer.network = this;
  ucp_request_param_t how{.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                          UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                          .user_data = &transfer};
  ucs_status_ptr_t request = nullptr;
  if (transfer.is_send) {
    throw_if_doomed(transfer);
    how.cb.send = [](void* request, ucs_status_t status, void* data) {
      auto& sent = *static_cast<Transfer*>(data);
      sent.network->complete(sent, status);
      library().ucp_request_free(request);
    };
    request = ucx_.ucp_tag_send_nbx(peers_[transfer.process].endpoint, transfer.bytes,
                                    transfer.size, transfer.tag, &how);
  } else {
    // Even from a peer that has gone: it may have sent its part before it did.
    how.cb.recv = [](void* request, ucs_status_t status, const ucp_tag_recv_info_t* got,
                     void* data) {
      auto& received = *static_cast<Transfer*>(data);
      if (status == UCS_OK && got->length != received.size) status = UCS_ERR_MESSAGE_TRUNCATED;
      if (status == UCS_OK) received.network->hear(received.process, "");
      received.network->complete(received, status);
      library().ucp_request_free(request);
    };
    request = ucx_.ucp_tag_recv_nbx(worker_->get(), transfer.bytes, transfer.size, transfer.tag,
                                    ~uint64_t{0}, &how);
  }
  if (UCS_PTR_IS_ERR(request)) complete(transfer, UCS_PTR_STATUS(request));
}

void Network::complete(Transfer& transfer, ucs_status_t status) {
  transfer.status = status;
  changed_.notify_all();
}

std::vector<size_t> Network::wait(std::span<const Transfer* const> transfers,
                                  const std::function<void()>& look_up) {
  std::unique_lock lock(mutex_);
  if (worker_) worker_->wake();  // Starting them may have left UCX work to do.
  for (auto began = Clock::now();; changed_.wait_for(lock, kLookUp)) {
    std::vector<size_t> done;
    for (size_t i = 0; i < transfers.size(); ++i) {
      if (transfers[i]->status == UCS_OK) done.push_back(i);
    }
    if (!done.empty()) return done;
    if (failure_) throw Error(*failure_);
    for (const Transfer* transfer : transfers) throw_if_doomed(*transfer);
    look_up();
    if (timeout_ > 0 && Clock::now() - began > std::chrono::duration<double>(timeout_)) {
      std::set<std::string> late;
      for (const Transfer* transfer : transfers) late.insert(peers_[transfer->process].name);
      fail(ErrorCode::DeadlineExceeded, "network: waited ", timeout_, " s for ", join(late),
           ". Every process must run the same programs in the same order. If one is only slow, ",
           "raise peer_timeout");
    }
  }
}

void Network::throw_if_doomed(const Transfer& transfer) const {
  const Peer& peer = peers_[transfer.process];
  if (transfer.status == UCS_ERR_MESSAGE_TRUNCATED) {
    fail(ErrorCode::FailedPrecondition, "network: ", peer.name, " sent a message of another size ",
         "than was expected. Every process must run the same programs in the same order");
  }
  ucs_status_t status = peer.connection != UCS_OK ? peer.connection : transfer.status;
  if (status != UCS_INPROGRESS) {
    fail(ErrorCode::FailedPrecondition, "network: ", peer.name,
         " has ended or cannot be reached: ", ucx_.ucs_status_string(status));
  }
  if (timeout_ > 0 && peer.silent_beats > kMostSilentBeats) {
    fail(ErrorCode::DeadlineExceeded, "network: ", peer.name, " has been silent for ",
         kMostSilentBeats, " s. It is frozen, or its machine or the network is down");
  }
}

void Network::set_failure(const Error& reason) {
  failure_ = reason;
  worker_->wake();
  changed_.notify_all();
}

void Network::close(const Error& reason, Peers peers) {
  std::unique_lock lock(mutex_);
  if (!failure_) {
    if (peers == Peers::Tell) {
      notice_ =
          cat(peers_[process_].name, " has failed: ", reason.what()).substr(0, kLongestNotice);
    }
    set_failure(reason);
  }
  changed_.wait(lock, [this] { return !worker_; });
}

}  // namespace kermes::runtime::ucx
