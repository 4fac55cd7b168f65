// An array made of other arrays' bytes. So a framework that runs op by op can reshape, slice and
// join without compiling anything.
#pragma once

#include <pjrt_c_api.h>

#include <span>

namespace kermes::pjrt {

struct Piece {
  PJRT_Buffer* buffer;
  int64_t offset, bytes;
};

// In the manner of the C API's arguments.
struct ConcatenateArgs {
  size_t struct_size;
  std::span<const Piece> pieces;  // Not empty, and all of one element type and in one memory.
  std::span<const int64_t> dims;
  PJRT_Buffer* result;  // Out. It shares the bytes of a lone piece that is a whole buffer.
};

void concatenate(ConcatenateArgs& args);

}  // namespace kermes::pjrt
