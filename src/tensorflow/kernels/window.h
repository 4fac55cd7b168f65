// Where the windows of a pooling or of patches lie along one dimension.
#pragma once

#include <cstdint>

namespace kermes::tensorflow {

struct Windows {
  // `span` is the length of one window. Throws InvalidArgument if that or the stride is not valid.
  Windows(int64_t length, int64_t span, int64_t stride, bool is_padded);

  int64_t count;
  int64_t low = 0, high = 0;  // The padding.
};

}  // namespace kermes::tensorflow
