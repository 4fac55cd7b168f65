#include "tensorflow/kernels/window.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::tensorflow {

Windows::Windows(int64_t length, int64_t span, int64_t stride, bool is_padded) {
  if (span <= 0 || stride <= 0 || std::max(span, stride) > INT32_MAX) {
    invalid_argument("a window of size ", span, " and stride ", stride, " is not valid");
  }
  count = (length - (is_padded ? 1 : span) + stride) / stride;
  if (count < 0) invalid_argument("Computed output size would be negative: ", count);
  if (!is_padded) return;
  int64_t padding = std::max<int64_t>(0, (count - 1) * stride + span - length);
  low = padding / 2;
  high = padding - low;
}

}  // namespace kermes::tensorflow
