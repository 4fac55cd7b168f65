#include "runtime/ucx/worker.h"

#include <poll.h>

#include "support/error.h"

namespace kermes::runtime::ucx {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestFarewell = 2s;

ucp_context_h open_context(const Interface& interface) {
  const Library& ucx = library();
  ucp_config_t* config = nullptr;
  check(ucx.ucp_config_read(nullptr, nullptr, &config), "read its settings");
  std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, ucx.ucp_config_release);
  // These win over the UCX_ variables that a cluster may set for MPI.
  const std::pair<const char*, const char*> settings[] = {
      {"TLS", "tcp"},
      {"NET_DEVICES", interface.name.c_str()},
      {"TCP_AF_PRIO", interface.is_ipv6 ? "inet6" : "inet"},
      {"TCP_BRIDGE_ENABLE", "y"},
      {"TCP_CONN_NB", "y"},  // Or connecting through a firewall would block for minutes.
      {"TCP_TX_SEG_SIZE", "256K"},
      {"TCP_RX_SEG_SIZE", "256K"},
  };
  for (auto [name, value] : settings) {
    check(ucx.ucp_config_modify(config, name, value), cat("set ", name));
  }
  ucp_params_t parameters{.field_mask = UCP_PARAM_FIELD_FEATURES,
                          .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
  ucp_context_h context = nullptr;
  check(ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &context),
        cat("use the interface ", interface.name));
  return context;
}

}  // namespace

void check(ucs_status_t status, std::string_view action) {
  if (status == UCS_OK) return;
  fail(ErrorCode::FailedPrecondition, "network: UCX could not ", action, ": ",
       library().ucs_status_string(status), ". With log=info, it says more");
}

Worker::Worker(const Interface& interface) {
  context_.reset(open_context(interface));
  ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                 .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker_h worker = nullptr;
  check(ucx_.ucp_worker_create(context_.get(), &parameters, &worker),
        cat("listen on ", interface.address));
  worker_.reset(worker);
  check(ucx_.ucp_worker_get_efd(worker, &events_), "watch its sockets");
}

std::string Worker::address() const {
  ucp_worker_attr_t found{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
  check(ucx_.ucp_worker_query(get(), &found), "tell its address");
  std::string bytes(reinterpret_cast<const char*>(found.address), found.address_length);
  ucx_.ucp_worker_release_address(get(), found.address);
  return bytes;
}

ucp_ep_h Worker::connect(const std::string& address, ucp_err_handler_t on_loss) {
  ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                           UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                           UCP_EP_PARAM_FIELD_ERR_HANDLER,
                             .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                             .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                             .err_handler = on_loss};
  ucp_ep_h endpoint = nullptr;
  ucs_status_t status = ucx_.ucp_ep_create(get(), &parameters, &endpoint);
  if (status == UCS_OK) return endpoint;
  on_loss.cb(on_loss.arg, nullptr, status);
  return nullptr;
}

void Worker::disconnect(std::span<const ucp_ep_h> endpoints) {
  const ucp_request_param_t plain{};
  const ucp_request_param_t force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
  std::vector<ucs_status_ptr_t> flushes, closes;
  for (ucp_ep_h endpoint : endpoints) flushes.push_back(ucx_.ucp_ep_flush_nbx(endpoint, &plain));
  finish(flushes);
  for (ucp_ep_h endpoint : endpoints) closes.push_back(ucx_.ucp_ep_close_nbx(endpoint, &force));
  finish(closes);
}

void Worker::finish(const std::vector<ucs_status_ptr_t>& requests) {
  auto deadline = std::chrono::steady_clock::now() + kLongestFarewell;
  for (ucs_status_ptr_t request : requests) {
    if (!UCS_PTR_IS_PTR(request)) continue;
    while (ucx_.ucp_request_check_status(request) == UCS_INPROGRESS &&
           std::chrono::steady_clock::now() < deadline) {
      if (progress()) sleep(1ms);
    }
    ucx_.ucp_request_free(request);
  }
}

bool Worker::progress() {
  return ucx_.ucp_worker_progress(get()) == 0 && ucx_.ucp_worker_arm(get()) != UCS_ERR_BUSY;
}

void Worker::sleep(std::chrono::milliseconds longest) const {
  pollfd watched{.fd = events_, .events = POLLIN};
  poll(&watched, 1, longest.count());
}

}  // namespace kermes::runtime::ucx
