#include "runtime/cuda/graph.h"

#include "support/arithmetic.h"

namespace kermes::runtime::cuda {
namespace {

constexpr int kCopyThreads = 256;
constexpr int64_t kCopiedByThread = 16;

// Written by hand, as the kernel IR has no size that is known only at the launch.
constexpr const char* kCopyPtx = R"(
.version 8.1
.target sm_70
.address_size 64

.visible .entry copy_bytes(.param .u64 to, .param .u64 from, .param .u64 bytes)
.reqntid 256
{
  .reg .pred %p<2>;
  .reg .b32 %r<4>;
  .reg .b64 %to, %from, %left, %offset, %bits;

  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.param.u64 %left, [bytes];
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %tid.x;
  mul.wide.u32 %offset, %r1, 16;
  mad.wide.u32 %offset, %r0, 4096, %offset;
  add.s64 %to, %to, %offset;
  add.s64 %from, %from, %offset;
  sub.s64 %left, %left, %offset;
  min.s64 %left, %left, 16;
  setp.le.s64 %p0, %left, 0;
  @%p0 bra DONE;

  or.b64 %bits, %to, %from;
  or.b64 %bits, %bits, %left;
  and.b64 %bits, %bits, 15;
  setp.ne.b64 %p1, %bits, 0;
  @%p1 bra BY_BYTES;
  ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%from];
  st.global.v4.b32 [%to], {%r0, %r1, %r2, %r3};
  ret;

BY_BYTES:
  ld.global.u8 %r0, [%from];
  st.global.u8 [%to], %r0;
  add.s64 %to, %to, 1;
  add.s64 %from, %from, 1;
  sub.s64 %left, %left, 1;
  setp.gt.s64 %p0, %left, 0;
  @%p0 bra BY_BYTES;
DONE:
  ret;
}
)";

}  // namespace

compiler::Binary copy_kernel() {
  return {.name = "copy_bytes", .threads = kCopyThreads, .code = kCopyPtx};
}

// The nodes start with null addresses, which the first submission replaces.
Graph::Graph(Queue& queue, const std::vector<Command>& commands, const Module* copier)
    : queue_(queue), graph_(queue.context()), executable_(queue.context()) {
  Context& context = queue_.context();
  KERMES_CUDA(context, cuGraphCreate, graph_.receiver(), 0);
  for (const Command& command : commands) {
    const auto* kernel = command.kernel ? static_cast<const Module*>(command.kernel) : copier;
    Node node{command.buffers, std::vector<void*>(command.buffers.size()), kernel->shape()};
    if (!command.kernel) {
      node.arguments.push_back(reinterpret_cast<void*>(command.bytes));
      node.shape.gridDimX = ceil_div(command.bytes, kCopyThreads * kCopiedByThread);
    }
    std::vector<CUgraphNode> after;
    for (int earlier : command.after) after.push_back(nodes_[earlier].handle);
    KERMES_CUDA(context, cuGraphAddKernelNode, &node.handle, graph_.get(), after.data(),
                after.size(), parameters(node, node.arguments));
    nodes_.push_back(std::move(node));
  }
  KERMES_CUDA(context, cuGraphInstantiate, executable_.receiver(), graph_.get(), 0);
}

const CUDA_KERNEL_NODE_PARAMS* Graph::parameters(Node& node, std::span<void* const> arguments) {
  node.shape.kernelParams = point_to(arguments, pointers_);
  return &node.shape;
}

// An update does not reach the launches that came before it.
void Graph::submit(std::span<void* const> addresses) {
  Context& context = queue_.context();
  for (Node& node : nodes_) {
    arguments_ = node.arguments;
    for (size_t i = 0; i < node.buffers.size(); ++i) arguments_[i] = addresses[node.buffers[i]];
    if (arguments_ == node.arguments) continue;
    KERMES_CUDA(context, cuGraphExecKernelNodeSetParams, executable_.get(), node.handle,
                parameters(node, arguments_));
    node.arguments = arguments_;
  }
  queue_.submit(
      [&](CUstream stream) { KERMES_CUDA(context, cuGraphLaunch, executable_.get(), stream); });
}

}  // namespace kermes::runtime::cuda
