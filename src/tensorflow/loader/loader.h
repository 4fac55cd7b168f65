#pragma once

namespace kermes::loader {

// A function of the adapter's, or null with a reason in dlerror().
void* from_adapter(const char* name);

}  // namespace kermes::loader
