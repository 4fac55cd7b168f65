#include "import/bounded/results.h"

#include "import/bounded/padding.h"

namespace kermes::import::bounded {

ir::Values returned(ir::Builder& b, ir::Values results, std::vector<ir::RunTimeSize>& sizes) {
  ir::Values scalars;
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!has_sizes(results[i])) continue;
    Sizes own = sizes_of(results[i]);
    ir::Dims dims = results[i].dims();
    for (int dim = 0; dim < std::ssize(dims); ++dim) {
      if (!own[dim]) continue;
      if (std::optional<ir::Scalar> known = ir::constant_value(own[dim])) {
        dims[dim] = known->as_integer();
        own[dim] = {};
      } else {
        sizes.push_back({i, dim});
        scalars.push_back(b.convert(own[dim], ir::ElementType::I32));
      }
    }
    ir::Value cut = b.slice(stored(results[i]), ir::Dims(dims.size()), dims);
    results[i] = b.reshape(packed(b, cut, own), dims);
  }
  return ir::joined(results, scalars);
}

}  // namespace kermes::import::bounded
