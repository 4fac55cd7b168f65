// An instruction's fields, as the attributes of its StableHLO namesake.
#pragma once

#include "import/hlo/instruction.h"

namespace kermes::import::hlo {

void read_batch_norm(Instruction& in);
void read_cholesky(Instruction& in);
void read_comparison(Instruction& in);
void read_convolution(Instruction& in);
void read_dot(Instruction& in);
void read_fft(Instruction& in);
void read_gather(Instruction& in);
void read_padding(Instruction& in);
void read_pairs(Instruction& in);
void read_pooling(Instruction& in);
void read_precision(Instruction& in);
void read_ragged_dot(Instruction& in);
void read_replica_groups(Instruction& in);
void read_scan(Instruction& in);
void read_scatter(Instruction& in);
void read_slice(Instruction& in);
void read_sort(Instruction& in);
void read_triangular_solve(Instruction& in);

}  // namespace kermes::import::hlo
