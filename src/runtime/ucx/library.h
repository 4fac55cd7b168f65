// UCX, loaded from the folder beside the plugin when a process first has peers. It then stays.
#pragma once

#include <ucp/api/ucp.h>

namespace kermes::runtime::ucx {

#define KERMES_UCX_FUNCTIONS(X)     \
  X(ucs_status_string)              \
  X(ucp_config_read)                \
  X(ucp_config_modify)              \
  X(ucp_config_release)             \
  X(ucp_init_version)               \
  X(ucp_cleanup)                    \
  X(ucp_worker_create)              \
  X(ucp_worker_destroy)             \
  X(ucp_worker_query)               \
  X(ucp_worker_release_address)     \
  X(ucp_worker_set_am_recv_handler) \
  X(ucp_worker_progress)            \
  X(ucp_worker_get_efd)             \
  X(ucp_worker_arm)                 \
  X(ucp_worker_signal)              \
  X(ucp_ep_create)                  \
  X(ucp_ep_flush_nbx)               \
  X(ucp_ep_close_nbx)               \
  X(ucp_am_send_nbx)                \
  X(ucp_tag_send_nbx)               \
  X(ucp_tag_recv_nbx)               \
  X(ucp_request_check_status)       \
  X(ucp_request_free)

struct Library {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define KERMES_DECLARE(name) decltype(&::name) name = nullptr;
  KERMES_UCX_FUNCTIONS(KERMES_DECLARE)
#undef KERMES_DECLARE
};

const Library& library();  // Throws FailedPrecondition if it cannot be loaded.

}  // namespace kermes::runtime::ucx
