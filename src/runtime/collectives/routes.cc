#include "runtime/collectives/routes.h"

namespace kermes::runtime {

Routes::Routes(const ir::Routing& routing, int rank, Range from, Range to) {
  using enum ir::Routing::Pattern;
  auto whole = [](int64_t peer, Range range) {
    return Message{static_cast<int>(peer), range.address, range.bytes};
  };
  for (const ir::Dims& group : routing.groups) {
    if (routing.pattern == Permute) {
      if (group[0] == rank) sends.push_back(whole(group[1], from));
      if (group[1] == rank) receives.push_back(whole(group[0], to));
      continue;
    }
    const int64_t own = ir::position(group, rank), members = std::ssize(group);
    if (own < 0) continue;
    auto row = [&](int64_t member, Range range) {
      int64_t bytes = range.bytes / members;
      return whole(group[member], {static_cast<char*>(range.address) + member * bytes, bytes});
    };
    // Each begins with another peer, so that not all use the same link at once.
    for (int64_t step = 0; step < members; ++step) {
      int64_t target = (own + members - step) % members, source = (own + step) % members;
      if (routing.pattern == Gather) {
        sends.push_back(whole(group[target], from));
      } else if (routing.pattern == AllToAll || own == 0) {
        sends.push_back(row(target, from));
      }
      if (routing.pattern != Scatter) receives.push_back(row(source, to));
    }
    if (routing.pattern == Scatter) receives.push_back(whole(group[0], to));
  }
}

}  // namespace kermes::runtime
