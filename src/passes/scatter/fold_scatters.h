// The gradient of a lookup scatters into zeros, and is then added to some other gradient. Where no
// two updates meet, scattering into that one gives the same bits, and saves filling and reading an
// array of zeros. So this also finds scatters whose indices cannot repeat, and marks them unique.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr fold_scatters(const ir::Region& region);

}  // namespace kermes::passes
