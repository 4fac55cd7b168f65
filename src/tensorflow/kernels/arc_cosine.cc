#include "tensorflow/kernels/arc_cosine.h"

#include "tensorflow/program.h"

namespace kermes::tensorflow {

void register_arc_cosine_kernel() {
  register_kernel({.op = "Acos", .types = {{"T", float_types()}}}, [](const Node&) {
    return [](const Call& call) {
      Program p(call);
      p.finish("y", p.map("chlo.acos", {p.input(0)}));
    };
  });
}

}  // namespace kermes::tensorflow
