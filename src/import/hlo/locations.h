// Where in the user's program each instruction came from.
#pragma once

#include <unordered_map>

#include "ir/op.h"
#include "support/protobuf.h"

namespace kermes::import::hlo {

class Locations {
 public:
  explicit Locations(const protobuf::Message& stack_frame_index);

  ir::Location read(std::string_view op_metadata);

 private:
  std::string frame(int64_t id) const;

  std::vector<std::string_view> files_, positions_, frames_;
  std::unordered_map<std::string_view, ir::Location> known_;
};

}  // namespace kermes::import::hlo
