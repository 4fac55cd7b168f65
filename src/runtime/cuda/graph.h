// A batch as a CUDA graph. Between runs, only the nodes whose addresses have changed are updated.
#pragma once

#include "runtime/cuda/module.h"
#include "runtime/cuda/queue.h"

namespace kermes::runtime::cuda {

// The kernel that does a graph's copies. The driver may refuse to point one of its own copy nodes
// at another allocation, whereas a kernel's arguments mean nothing to it.
compiler::Binary copy_kernel();

class Graph final : public Batch {
 public:
  // `copier` is the loaded copy_kernel, if any command is a copy. It outlives every submission.
  Graph(Queue& queue, const std::vector<Command>& commands, const Module* copier);

  void submit(std::span<void* const> addresses) override;

 private:
  struct Node {
    std::vector<plan::BufferId> buffers;
    std::vector<void*> arguments;  // Their latest addresses, and then a copy's size.
    CUDA_KERNEL_NODE_PARAMS shape;
    CUgraphNode handle = nullptr;
  };

  const CUDA_KERNEL_NODE_PARAMS* parameters(Node& node, std::span<void* const> arguments);

  Queue& queue_;
  std::vector<Node> nodes_;
  std::vector<void*> arguments_, pointers_;
  // Nodes are named by their handles in the graph, so that must live as long as the executable.
  Owned<CUgraph, &Library::cuGraphDestroy> graph_;
  Owned<CUgraphExec, &Library::cuGraphExecDestroy> executable_;
};

}  // namespace kermes::runtime::cuda
