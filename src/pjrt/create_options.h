// The options that a client or a topology is created with.
#pragma once

#include <pjrt_c_api.h>

#include "support/options.h"

namespace kermes::pjrt {

// Each value may have its option's own type, or be a string. Throws as read_options does.
Options read_create_options(const PJRT_NamedValue* values, size_t count);

}  // namespace kermes::pjrt
