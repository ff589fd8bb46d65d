#include "replay.h"

#ifdef GPT2_HAS_CUDA_RUNTIME
#include <cuda_runtime_api.h>
#endif

namespace gpt2 {

#ifdef GPT2_HAS_CUDA_RUNTIME

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

Work replay_of(const tb::Device& device, Work work) {
  if (device.info().memory.kind != TB_MEMORY_CUDA) return work;
  check(cudaSetDevice(device.info().memory.index));
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  work(cudaStreamPerThread);
  check(cudaStreamEndCapture(cudaStreamPerThread, &graph));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  const std::shared_ptr<CUgraphExec_st> owned(executable, cudaGraphExecDestroy);
  check(cudaGraphDestroy(graph));
  // The graph points into the memory that `work` owns.
  return [owned, work = std::move(work)](tb_stream stream) {
    check(cudaGraphLaunch(owned.get(), static_cast<cudaStream_t>(stream)));
  };
}

#else

Work replay_of(const tb::Device&, Work work) { return work; }

#endif

}  // namespace gpt2
