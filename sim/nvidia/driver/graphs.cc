// Graphs of kernels. Their nodes run in an order as far from that of their adding as their
// dependencies allow, so that a missing one shows.

#include <algorithm>

#include "driver/driver.h"

using stand_in::Call;

struct CUgraphNode_st {
  stand_in::Kernel kernel;
  std::set<CUgraphNode> after;
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

struct CUgraphExec_st {
  std::vector<std::pair<CUgraphNode, stand_in::Kernel>> kernels;  // In the order of running.
};

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  Call call;
  call.require(flags == 0, "the flags must be 0");
  return call.create(graph);
}

CUresult cuGraphDestroy(CUgraph graph) {
  Call call;
  for (CUgraphNode node : call.use(graph).nodes) call.destroy(node);
  return call.destroy(graph);
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  Call call;
  std::vector<CUgraphNode>& nodes = call.use(graph).nodes;
  std::set<CUgraphNode> distinct(after, after + count);
  call.require(distinct.size() == count, "no dependency may be given twice");
  for (CUgraphNode earlier : distinct) {
    call.require(std::ranges::count(nodes, earlier) == 1, "a dependency must be in the graph");
  }
  CUresult result = call.create(node, {stand_in::Kernel(call, *parameters), distinct});
  if (result == CUDA_SUCCESS) nodes.push_back(*node);
  return result;
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  Call call;
  call.require(flags == 0, "the stand-in knows no flags");
  if (stand_in::setting("GRAPHS", "") == "no_room") return CUDA_ERROR_OUT_OF_MEMORY;
  if (stand_in::setting("GRAPHS", "") == "unsupported") return CUDA_ERROR_NOT_SUPPORTED;
  const std::vector<CUgraphNode>& nodes = call.use(graph).nodes;
  CUgraphExec_st ordered;
  for (std::set<CUgraphNode> placed; placed.size() < nodes.size();) {
    CUgraphNode last_ready = *std::find_if(nodes.rbegin(), nodes.rend(), [&](CUgraphNode node) {
      return !placed.contains(node) && std::ranges::includes(placed, node->after);
    });
    placed.insert(last_ready);
    ordered.kernels.emplace_back(last_ready, last_ready->kernel);
  }
  return call.create(executable, std::move(ordered));
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return Call().destroy(executable); }

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  Call call;
  auto& kernels = call.use(executable).kernels;
  auto found = std::ranges::find(kernels, &call.use(node), [](auto& pair) { return pair.first; });
  call.require(found != kernels.end(), "the node must be of the graph that was instantiated");
  found->second = stand_in::Kernel(call, *parameters);
  return call.status();
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  Call call;
  for (const auto& [node, kernel] : call.use(executable).kernels) {
    call.enqueue(stream, kernel.work(call));
  }
  return call.status();
}
