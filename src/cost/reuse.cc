#include "cost/reuse.h"

#include <algorithm>
#include <cmath>

#include "cost/model.h"

namespace kermes::cost {
namespace {

// A buffer is in the cache if little enough has been moved since it was last used: its reuse
// distance. The clock counts bytes.
class Cache {
 public:
  Cache(const plan::Plan& plan, const std::vector<double>& bytes, const kernel::Gpu& gpu)
      : hits(bytes.size()),
        totals(bytes.size()),
        plan_(plan),
        bytes_(bytes),
        gpu_(gpu),
        last_uses_(plan.buffers.size(), -INFINITY) {}

  // One trip fills the cache, and the next one counts.
  void repeat(const plan::Steps& steps, bool counts) {
    if (counts) walk(steps, false);
    walk(steps, counts);
  }

  std::vector<double> hits, totals;  // By fusion.

 private:
  void walk(const plan::Steps& steps, bool counts) {
    for (const auto& [action] : steps) {
      if (const auto* launch = std::get_if<plan::Launch>(&action)) {
        use(*launch, counts);
      } else if (const auto* copy = std::get_if<plan::Copy>(&action)) {
        clock_ += 2 * size_of(copy->to);
        last_uses_[copy->from] = last_uses_[copy->to] = clock_;
      } else if (const auto* loop = std::get_if<plan::While>(&action)) {
        walk(loop->condition, counts);
        repeat(loop->body, counts);
      } else if (const auto* choice = std::get_if<plan::Case>(&action)) {
        for (const plan::Steps& branch : choice->branches) walk(branch, counts);
      }
    }
  }

  void use(const plan::Launch& launch, bool counts) {
    double moved = bytes_[launch.fusion];
    clock_ += moved;
    for (plan::BufferId id : launch.arguments) {
      // Of a buffer that is read in parts, the last use may have been of another part.
      bool is_hit = stays_cached(std::max(clock_ - last_uses_[id], size_of(id)), gpu_);
      double weight = counts ? std::min(size_of(id), moved) : 0;
      hits[launch.fusion] += is_hit * weight;
      totals[launch.fusion] += weight;
      last_uses_[id] = clock_;
    }
  }

  double size_of(plan::BufferId id) const { return static_cast<double>(plan_.buffers[id].bytes); }

  const plan::Plan& plan_;
  const std::vector<double>& bytes_;
  const kernel::Gpu& gpu_;
  std::vector<double> last_uses_;  // By buffer.
  double clock_ = 0;
};

}  // namespace

std::vector<double> cached_shares(const plan::Plan& plan, const std::vector<double>& bytes,
                                  const kernel::Gpu& gpu) {
  Cache cache(plan, bytes, gpu);
  cache.repeat(plan.steps, true);
  std::vector<double> shares = cache.hits;
  for (size_t i = 0; i < shares.size(); ++i) shares[i] /= std::max(cache.totals[i], 1.0);
  return shares;
}

}  // namespace kermes::cost
