#include "plan/grid.h"

#include <algorithm>

#include "ir/grid.h"

namespace kermes::plan {
namespace {

class Survey {
 public:
  explicit Survey(const Plan& plan) : plan_(plan) {}

  Concurrency of(const Steps& steps) const {
    Concurrency least = Concurrency::Any;
    for (const Step& step : steps) {
      least = std::max(least,
                       std::visit([this](const auto& action) { return of(action); }, step.action));
    }
    return least;
  }

 private:
  bool is_shared(BufferId id) const { return std::ranges::count(plan_.results, id) > 0; }

  Concurrency of(const Launch& launch) const {
    const Fusion& fusion = plan_.fusions[launch.fusion];
    Concurrency least = Concurrency::Any;
    for (size_t i = 0, next = fusion.body->parameters.size(); i < fusion.reused.size(); ++i) {
      if (!is_shared(launch.arguments[fusion.reused[i] ? *fusion.reused[i] : next++])) continue;
      const ir::Op& writer = *fusion.body->results[i].op;
      if (targets_of(writer) == 0) return Concurrency::None;
      if (!accumulates(writer)) continue;
      if (writer.types.size() > 1) return Concurrency::None;
      least = Concurrency::WithAtomics;
    }
    return least;
  }

  Concurrency of(const Copy& copy) const {
    return is_shared(copy.to) ? Concurrency::None : Concurrency::Any;
  }
  Concurrency of(const While& loop) const { return std::max(of(loop.condition), of(loop.body)); }

  Concurrency of(const Case& choice) const {
    Concurrency least = Concurrency::Any;
    for (const Steps& branch : choice.branches) least = std::max(least, of(branch));
    return least;
  }

  Concurrency of(const auto& /*other*/) const { return Concurrency::None; }

  const Plan& plan_;
};

}  // namespace

Concurrency concurrency_of(const Plan& body) { return Survey(body).of(body.steps); }

}  // namespace kermes::plan
