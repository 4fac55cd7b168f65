#include "plan/plan.h"
#include "support/text.h"

namespace kermes::plan {
namespace {

std::string names(const std::vector<BufferId>& buffers) {
  std::vector<std::string> parts;
  for (BufferId buffer : buffers) parts.push_back(cat('b', buffer));
  return join(parts);
}

std::string describe(const Buffer& buffer) {
  switch (buffer.kind) {
    case Buffer::Kind::Argument:
      return cat("argument ", buffer.parameter);
    case Buffer::Kind::Result:
      return "result";
    case Buffer::Kind::Offloaded:
      return cat("offloaded at ", buffer.offset);
    case Buffer::Kind::Constant:
      return "constant";
    default:
      return cat("temporary at ", buffer.offset);
  }
}

struct StepPrinter {
  std::string block(const Steps& steps) const {
    StepPrinter inner{plan, indent + "  "};
    std::string text = "{\n";
    for (const Step& step : steps) text += cat(inner.indent, std::visit(inner, step.action), '\n');
    return text + indent + '}';
  }

  std::string operator()(const Launch& launch) const {
    return cat(plan.fusions[launch.fusion].name, '(', names(launch.arguments), ')');
  }
  std::string operator()(const Copy& copy) const {
    return cat("copy b", copy.from, " to b", copy.to);
  }
  std::string operator()(const HostTransfer& transfer) const {
    bool is_send = transfer.direction == HostTransfer::Direction::ToHost;
    return cat(is_send ? "send b" : "receive b", transfer.buffer, " on channel ", transfer.channel);
  }
  std::string operator()(const Exchange& exchange) const {
    return cat("exchange b", exchange.from, " to b", exchange.to, ": ", *exchange.routing);
  }
  std::string operator()(const While& loop) const {
    if (loop.trip_count) return cat("repeat ", *loop.trip_count, ' ', block(loop.body));
    return cat("while ", block(loop.condition), " b", loop.predicate, ' ', block(loop.body));
  }
  std::string operator()(const Case& choice) const {
    std::string text = cat("case b", choice.index);
    for (const Steps& branch : choice.branches) text += ' ' + block(branch);
    return text;
  }

  const Plan& plan;
  std::string indent;
};

}  // namespace

std::string to_string(const Plan& plan) {
  std::string text =
      cat("steps ", StepPrinter{plan}.block(plan.steps), "\nresults ", names(plan.results), "\n\n",
          plan.temporary_bytes, " bytes of temporaries\n");
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    text +=
        cat('b', id, ": ", plan.buffers[id].bytes, " bytes, ", describe(plan.buffers[id]), '\n');
  }
  for (const Fusion& fusion : plan.fusions) {
    text += cat('\n', fusion.name, fusion.location ? " (" + *fusion.location + ")" : "", ": ",
                signature(fusion), '\n');
  }
  return text;
}

}  // namespace kermes::plan
