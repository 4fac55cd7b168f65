#include "tensorflow/kernels/eigenvalues.h"

#include "tensorflow/registry.h"

namespace kermes::tensorflow {

void register_eigenvalue_lowerings() {
  for (const char* op : {"SelfAdjointEigV2", "XlaSelfAdjointEig"}) {
    Definition definition{
        .op = op, .types = {{"T", {DataType::Complex64, DataType::Complex128}}}, .priority = 1};
    register_lowering(definition, [](const Node& node) -> Kernel {
      bool is_lower = node.op() == "SelfAdjointEigV2" || node.flag("lower");
      return [is_lower, type = node.type("T")](const Call& call) {
        internals::lower_eigh(call.context(), is_lower, type);
      };
    });
  }
}

}  // namespace kermes::tensorflow
