// NumPy's .npy files. A type that NumPy lacks, such as bf16, is a raw type of its size, which is
// how numpy.save writes those of ml_dtypes.
#pragma once

#include <string_view>

#include "commands/array.h"

namespace kermes::commands {

// Takes either byte order and either order of dimensions. Throws InvalidArgument, naming `file`,
// unless the contents are an array of `type`.
Array read_npy(std::string_view file, std::string_view contents, const ir::Type& type);

std::string write_npy(const Array& array);

}  // namespace kermes::commands
