#include "tensorflow/kernels/shifts.h"

#include <algorithm>

#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

Dims common_shape(Dims x, Dims y) {
  if (x.size() < y.size()) std::swap(x, y);
  std::transform(y.rbegin(), y.rend(), x.rbegin(), x.rbegin(),
                 [](int64_t from_y, int64_t from_x) { return from_x == 1 ? from_y : from_x; });
  return x;
}

Kernel make_shift(const Node& node) {
  using enum DataType;
  DataType type = node.type("T");
  bool is_signed = type == Int8 || type == Int16 || type == Int32 || type == Int64;
  const char* name = is_signed ? "shift_right_arithmetic" : "shift_right_logical";
  if (node.op() == "LeftShift") name = "shift_left";
  return [=](const Call& call) {
    Program p(call);
    Value x = p.input(0), y = p.input(1);
    Dims dims = common_shape(x.type.dims, y.type.dims);
    y = p.map("minimum", p.map("maximum", y, "0"), cat(8 * info(type).bytes - 1));
    p.finish(p.map(name, {p.broadcast_as_numpy(x, dims), p.broadcast_as_numpy(y, dims)}));
  };
}

}  // namespace

void register_shift_kernels() {
  for (const char* op : {"LeftShift", "RightShift"}) {
    register_pure_kernel({.op = op, .types = {{"T", integer_types()}}}, make_shift);
  }
}

}  // namespace kermes::tensorflow
