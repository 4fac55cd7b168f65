// Older releases lower it through 1 - x * x, which loses digits near 1.
#pragma once

namespace kermes::tensorflow {

void register_arc_cosine_kernel();

}  // namespace kermes::tensorflow
