// Totals of rows that are only a few vectors long, as in a product of a tall matrix and a vector.
// Folding each row's lanes, and working on its total, would then take longer than reading it. So
// several rows are folded together, which leaves a vector with a total in each lane.
#pragma once

#include "schedule/host/loops.h"

namespace kermes::schedule::host {

// For a RowReduction of one pass, whose rows lie in `outer` runs of `width`. False if it does not
// suit, and then nothing was written.
bool try_short_rows(Context& c, const std::vector<const ir::Op*>& reduces, const Dims& outer,
                    int64_t width, int64_t groups);

}  // namespace kermes::schedule::host
