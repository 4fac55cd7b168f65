// jaxlib and TensorFlow call on threads that flush denormals, and a new thread takes the modes of
// the one that starts it.
#pragma once

#include <cfenv>

namespace kermes {

// While it lasts, this thread keeps denormals and rounds to nearest.
class DefaultFloatModes {
 public:
  DefaultFloatModes() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;
  ~DefaultFloatModes() { fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

}  // namespace kermes
