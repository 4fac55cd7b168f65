// XLA's gather moves an index that is out of range to the nearest row, which neither TensorFlow's
// CPU kernels nor its GPU kernels do. So a gather that runs alone has its indices checked first.
#pragma once

#include "tensorflow/definition.h"

namespace kermes::tensorflow {

bool is_gather(std::string_view op);

void register_checked_gather(const Definition& definition, KernelFactory* unchecked);

}  // namespace kermes::tensorflow
