#include "pjrt/callbacks.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "pjrt/api.h"
#include "pjrt/event.h"

using namespace kermes;

// Gathers one array from the client, who may fill it from any thread, and then destroys it.
struct PJRT_CopyToDeviceStream {
 public:
  struct Delivery {
    std::vector<char> array;
    runtime::Event complete = runtime::Event::pending();
  };

  PJRT_CopyToDeviceStream(std::shared_ptr<Delivery> delivery, int64_t bytes)
      : delivery_(std::move(delivery)), total_(bytes) {
    if (total_ == 0) delivery_->complete.finish();
  }

  ~PJRT_CopyToDeviceStream() {
    if (current_ == total_) return;
    Error error(ErrorCode::InvalidArgument,
                cat("recv: the host callback gave ", current_, " of ", total_, " bytes"));
    delivery_->complete.finish(&error);
  }

  int64_t total_bytes() const { return total_; }
  int64_t current_bytes() const {
    std::lock_guard lock(mutex_);
    return current_;
  }

  runtime::Event add(std::span<const char> chunk) {
    std::lock_guard lock(mutex_);
    if (std::ssize(chunk) > total_ - current_) {
      return runtime::Event::failed(
          {ErrorCode::InvalidArgument, cat("recv: a chunk has ", chunk.size(), " bytes, and ",
                                           total_ - current_, " are left")});
    }
    if (chunk.empty()) return {};
    delivery_->array.insert(delivery_->array.end(), chunk.begin(), chunk.end());
    current_ += std::ssize(chunk);
    if (current_ == total_) delivery_->complete.finish();
    return {};
  }

 private:
  const std::shared_ptr<Delivery> delivery_;
  const int64_t total_;
  mutable std::mutex mutex_;
  int64_t current_ = 0;
};

namespace kermes::pjrt {
namespace {

template <typename Info>
const Info& find_callback(std::string_view op, std::span<const Info> callbacks, int64_t channel) {
  auto found = std::ranges::find(callbacks, channel, &Info::channel_id);
  if (found == callbacks.end()) invalid_argument(op, ": channel ", channel, " has no callback");
  return *found;
}

template <typename Info, typename Function>
std::span<const Info> read_callbacks(Info* const* lists, size_t device, size_t count,
                                     Function Info::* function, std::string_view name) {
  if (count == 0) return {};
  std::span<const Info> callbacks = list(list(lists, device + 1, name)[device], count, name);
  for (const Info& info : callbacks) {
    if (!(info.*function)) misuse(name, " has a null function for channel ", info.channel_id);
  }
  return callbacks;
}

PJRT_Error* callback_error(PJRT_Error_Code code, const char* message, size_t size) {
  return new ApiError{code, message ? std::string(message, size) : ""};
}

void add_chunk(PJRT_CopyToDeviceStream_AddChunk_Args& args) {
  const PJRT_Chunk& chunk = required(args.chunk, "chunk");
  runtime::Event added =
      args.stream->add(list(static_cast<const char*>(chunk.data), chunk.size, "chunk->data"));
  if (chunk.deleter) chunk.deleter(chunk.data, chunk.deleter_arg);
  args.transfer_complete = new PJRT_Event{std::move(added)};
}

}  // namespace

Callbacks::Callbacks(const PJRT_ExecuteOptions* options, size_t device) {
  if (!options) return;
  sends_ = read_callbacks(options->send_callbacks, device, options->num_send_ops,
                          &PJRT_SendCallbackInfo::send_callback, "send_callbacks");
  receives_ = read_callbacks(options->recv_callbacks, device, options->num_recv_ops,
                             &PJRT_RecvCallbackInfo::recv_callback, "recv_callbacks");
}

void Callbacks::send(int64_t channel, std::vector<char> array) {
  const PJRT_SendCallbackInfo& info = find_callback("send", sends_, channel);
  array.reserve(1);  // An empty array must not be a null chunk, which is never freed.
  auto* owner = new std::vector<char>(std::move(array));
  PJRT_Chunk chunk{
      .data = owner->data(),
      .size = owner->size(),
      .deleter = [](void*, void* owner) { delete static_cast<std::vector<char>*>(owner); },
      .deleter_arg = owner};
  PJRT_CallbackError make_error = callback_error;
  std::unique_ptr<ApiError> error(static_cast<ApiError*>(
      info.send_callback(&chunk, &make_error, chunk.size, /*done=*/true, info.user_arg)));
  if (error) fail(ErrorCode::FailedPrecondition, "a host callback failed: ", error->message);
}

std::vector<char> Callbacks::receive(int64_t channel, int64_t bytes) {
  const PJRT_RecvCallbackInfo& info = find_callback("recv", receives_, channel);
  auto delivery = std::make_shared<PJRT_CopyToDeviceStream::Delivery>();
  info.recv_callback(new PJRT_CopyToDeviceStream(delivery, bytes), info.user_arg);
  if (const Error* error = delivery->complete.wait()) throw *error;
  return std::move(delivery->array);
}

void define_callback_calls(PJRT_Api& api) {
  define(api.PJRT_CopyToDeviceStream_AddChunk, [](auto& args) { add_chunk(args); });
  define(api.PJRT_CopyToDeviceStream_Destroy, [](auto& args) { delete args.stream; });
  define(api.PJRT_CopyToDeviceStream_GranuleSize,
         [](auto& args) { args.granule_size_in_bytes = 1; });
  define(api.PJRT_CopyToDeviceStream_TotalBytes,
         [](auto& args) { args.total_bytes = args.stream->total_bytes(); });
  define(api.PJRT_CopyToDeviceStream_CurrentBytes,
         [](auto& args) { args.current_bytes = args.stream->current_bytes(); });
}

}  // namespace kermes::pjrt
