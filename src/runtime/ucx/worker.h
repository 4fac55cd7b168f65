// A UCX worker that speaks TCP on one interface. One thread at a time may use it.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/ucx/interface.h"
#include "runtime/ucx/library.h"

namespace kermes::runtime::ucx {

class Worker {
 public:
  explicit Worker(const Interface& interface);  // Starts to listen.

  ucp_worker_h get() const { return worker_.get(); }
  std::string address() const;  // What a peer passes to `connect`.

  // Does not wait. `on_loss` is called when the connection fails; if at once, the result is null.
  ucp_ep_h connect(const std::string& address, ucp_err_handler_t on_loss);
  // Gives what has been sent a moment to arrive, and ends all that is still under way.
  void disconnect(std::span<const ucp_ep_h> endpoints);

  // Does some work, and runs callbacks. Returns whether it is now safe to `sleep`.
  bool progress();
  // Until there is work, or `wake` is called. Other threads may use the worker meanwhile.
  void sleep(std::chrono::milliseconds longest) const;
  void wake() const { ucx_.ucp_worker_signal(get()); }

 private:
  void finish(const std::vector<ucs_status_ptr_t>& requests);

  const Library& ucx_ = library();
  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucx_.ucp_cleanup};
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucx_.ucp_worker_destroy};
  int events_ = -1;  // A file descriptor, which is the worker's.
};

// Throws FailedPrecondition unless `status` is UCS_OK.
void check(ucs_status_t status, std::string_view action);

}  // namespace kermes::runtime::ucx
