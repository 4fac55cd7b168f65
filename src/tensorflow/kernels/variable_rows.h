// Gathers from variables and scatters into them, where XLA has no lowering or treats NaN otherwise.
#pragma once

namespace kermes::tensorflow {

void register_variable_row_kernels();

}  // namespace kermes::tensorflow
