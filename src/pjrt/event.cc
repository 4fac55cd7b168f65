#include "pjrt/event.h"

#include "pjrt/api.h"

namespace kermes::pjrt {

void define_event_calls(PJRT_Api& api) {
  define(api.PJRT_Event_Destroy, [](auto& args) { delete args.event; });
  define(api.PJRT_Event_IsReady, [](auto& args) { args.is_ready = args.event->event.is_ready(); });

  auto wait = [](auto& args) {
    if (const Error* error = args.event->event.wait()) throw *error;
  };
  define(api.PJRT_Event_Await, wait);
  define(api.PJRT_Event_Error, wait);

  define(api.PJRT_Event_OnReady, [](auto& args) {
    if (!args.callback) throw_null("callback");
    // The callback may destroy the handle.
    runtime::Event event = args.event->event;
    event.on_ready([callback = args.callback, context = args.user_arg](const Error* error) {
      callback(make_error(error), context);
    });
  });
}

}  // namespace kermes::pjrt
