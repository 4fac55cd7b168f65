#include "import/tree.h"

#include <algorithm>
#include <cstring>

#include "import/limits.h"
#include "support/arithmetic.h"

namespace kermes::import::tree {

bool apply_bounds(const ir::Dims& bounds, Type& type) {
  ir::Dims& dims = type.tensor.dims;
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    if (dims[dim] != kDynamicSize) continue;
    if (bounds.size() != dims.size() || bounds[dim] == kDynamicSize) return false;
    dims[dim] = bounds[dim];
    type.bounded.push_back(dim);
  }
  return true;
}

bool is_in_range(const ir::Dims& dims) {
  for (int64_t total = 1; int64_t size : dims) {
    if (size < 0 || size > kMaxElements / total) return false;
    total *= std::max<int64_t>(size, 1);
  }
  return true;
}

ir::Scalar Tensor::operator[](int64_t i) const {
  ir::Scalar element{type.element};
  int64_t offset = is_splat() ? 0 : i * ir::byte_size(type.element);
  std::memcpy(&element.bits, data->data() + offset, ir::byte_size(ir::real_type(type.element)));
  return element;
}

Tensor tensor_of(const ir::Dims& integers) {
  ir::Type type{ir::ElementType::I64, {std::ssize(integers)}};
  std::string bytes;
  for (const int64_t& integer : integers) {
    bytes.append(reinterpret_cast<const char*>(&integer), sizeof integer);
  }
  return {type, std::make_shared<const std::string>(std::move(bytes))};
}

std::string unpack_booleans(std::string_view data, int64_t count) {
  bool is_splat = data.size() == 1 && (data[0] == '\0' || data[0] == '\xff');
  bool is_packed = !is_splat && std::ssize(data) == ceil_div(count, 8);
  std::string bytes(is_packed ? count : data.size(), '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = is_packed ? data[i / 8] >> (i % 8) & 1 : data[i] != 0;
  }
  return bytes;
}

}  // namespace kermes::import::tree
