#include "tensorflow/kernels/arc_cosine.h"

#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {

void register_arc_cosine_kernel() {
  register_pure_kernel({.op = "Acos", .types = {{"T", float_types()}}}, [](const Node&) {
    return [](const Call& call) {
      Program p(call);
      p.finish(p.map("chlo.acos", {p.input(0)}));
    };
  });
}

}  // namespace kermes::tensorflow
