#include "isa/wave.h"

#include "isa/stop.h"

namespace kermes::sim::isa {

void Wave::set_mode(uint32_t value) {
  if ((value & 0x0f) != 0) unsupported("rounding other than to nearest");
  if ((value & 0xc0) != 0xc0) unsupported("flushing of f16 and f64 denormals");
  mode = value;
}

}  // namespace kermes::sim::isa
