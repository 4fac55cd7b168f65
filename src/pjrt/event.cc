#include "pjrt/event.h"

#include <pthread.h>

#include <list>
#include <mutex>
#include <utility>

#include "pjrt/api.h"

namespace kermes::pjrt {
namespace {

// In a forked child, no thread is left to finish an event.
runtime::Event event_of(const PJRT_Event& handle) {
  bool is_orphaned = runtime::is_forked_child() && !handle.event.is_ready();
  return is_orphaned ? runtime::Event::failed(runtime::forked_child_error()) : handle.event;
}

// The client's callbacks that have yet to run, so that a forked child can fail them.
struct Waiting {
  std::mutex mutex;
  std::list<runtime::Event::Callback> callbacks;
  bool is_dropped = false;
};

Waiting& waiting() {
  static Waiting* const all = [] {
    auto unlock = [] { waiting().mutex.unlock(); };
    pthread_atfork([] { waiting().mutex.lock(); }, unlock, unlock);
    return new Waiting;
  }();
  return *all;
}

void call_when_ready(const runtime::Event& event, const runtime::Event::Callback& callback) {
  if (event.is_ready()) return callback(event.wait());
  std::unique_lock lock(waiting().mutex);
  auto entry = waiting().callbacks.insert(waiting().callbacks.end(), callback);
  lock.unlock();
  event.on_ready([entry, callback](const Error* error) {
    {
      std::lock_guard lock(waiting().mutex);
      waiting().callbacks.erase(entry);
      if (waiting().is_dropped) return;
    }
    callback(error);
  });
}

}  // namespace

void define_event_calls(PJRT_Api& api) {
  define(api.PJRT_Event_Destroy, [](auto& args) { delete args.event; });
  define(api.PJRT_Event_IsReady,
         [](auto& args) { args.is_ready = event_of(*args.event).is_ready(); });

  define(api.PJRT_Event_Create,
         [](auto& args) { args.event = new PJRT_Event{runtime::Event::pending()}; });
  define(api.PJRT_Event_Set, [](auto& args) {
    runtime::Event event = args.event->event;  // A callback may destroy the handle.
    if (event.is_ready()) misuse("the event is ready already");
    if (args.error_code == PJRT_Error_Code_OK) return event.finish();
    Error error(from_pjrt(args.error_code),
                std::string(text(args.error_message, args.error_message_size, "error_message")));
    event.finish(&error);
  });

  auto wait = [](auto& args) {
    runtime::Event event = event_of(*args.event);
    if (const Error* error = event.wait()) throw *error;
  };
  define(api.PJRT_Event_Await, wait);
  define(api.PJRT_Event_Error, wait);

  define(api.PJRT_Event_OnReady, [](auto& args) {
    if (!args.callback) throw_null("callback");
    // On a copy of the event, since the callback may destroy the handle.
    call_when_ready(event_of(*args.event),
                    [callback = args.callback, context = args.user_arg](const Error* error) {
                      callback(make_error(error), context);
                    });
  });
}

void fail_pending_callbacks(const Error& error) {
  for (const auto& callback : std::exchange(waiting().callbacks, {})) callback(&error);
}

void drop_pending_callbacks() {
  std::lock_guard lock(waiting().mutex);
  waiting().is_dropped = true;
}

}  // namespace kermes::pjrt
