// Modules and launches.

#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "driver/driver.h"

using stand_in::Call;

struct CUmod_st {
  CUfunc_st* function = nullptr;
};

struct CUlinkState_st {
  std::string cubin;
};

namespace {

// What passes for a cubin is this, and then the PTX.
constexpr std::string_view kCubinMark = "\177ELF";

constexpr size_t kMaxParameterBytes = 32764;

void keep(const char* text) {
  static int count = 0;
  std::string folder = stand_in::setting("KEEP");
  if (folder.empty()) return;
  std::string name = std::to_string(getpid()) + '-' + std::to_string(count++) + ".ptx";
  if (std::FILE* file = std::fopen((folder + '/' + name).c_str(), "w")) {
    std::fputs(text, file);
    std::fclose(file);
  }
}

void log_error(const char* text, std::span<CUjit_option> options, void** values) {
  std::map<CUjit_option, void*> given;
  for (CUjit_option option : options) given[option] = *values++;
  std::snprintf(static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]),
                reinterpret_cast<size_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), "%s", text);
}

// PTX 8.1 came with CUDA 12.1, and the two numbers have kept in step.
int newest_ptx() { return (stand_in::version() / 1000 - 4) * 10 + stand_in::version() % 1000 / 10; }

bool is_chosen(const char* variable, const std::string& name) {
  std::string prefix = stand_in::setting(variable);
  return !prefix.empty() && name.starts_with(prefix);
}

}  // namespace

CUresult cuLinkCreate(unsigned count, CUjit_option* /*options*/, void** /*values*/,
                      CUlinkState* state) {
  Call call;
  call.require(count == 0, "the stand-in knows no options");
  return call.create(state);
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void* data, size_t size,
                       const char* /*name*/, unsigned /*count*/, CUjit_option* /*options*/,
                       void** /*values*/) {
  Call call;
  std::string_view text(static_cast<const char*>(data), size);
  call.require(type == CU_JIT_INPUT_PTX && text.ends_with('\0'), "PTX must end in a null");
  call.use(state).cubin.assign(kCubinMark).append(text);
  return call.status();
}

CUresult cuLinkComplete(CUlinkState state, void** cubin, size_t* size) {
  Call call;
  *cubin = call.use(state).cubin.data();
  *size = state->cubin.size();
  return call.status();
}

CUresult cuLinkDestroy(CUlinkState state) { return Call().destroy(state); }

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  Call call;
  if (call.status() != CUDA_SUCCESS) return call.status();
  const auto* text = static_cast<const char*>(image);
  if (std::string_view(text).starts_with(kCubinMark)) text += kCubinMark.size();
  keep(text);
  try {
    auto program = std::make_shared<ptx::Program>(ptx::read_program(text, call.context().memory));
    if (program->version > newest_ptx()) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (program->target > call.context().capability) throw ptx::Unreadable("a newer target");
    if (program->parameters * sizeof(void*) > (program->version < 81 ? 4096 : kMaxParameterBytes)) {
      throw ptx::Unreadable("too many parameters");
    }
    CUfunction function = nullptr;
    call.create(&function, {std::move(program)});
    return call.create(module, {function});
  } catch (const std::exception& error) {
    log_error(error.what(), {options, count}, values);
    return CUDA_ERROR_INVALID_PTX;
  }
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  Call call;
  *function = call.use(module).function;
  return (*function)->program->entry == name ? call.status() : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
  Call call;
  call.synchronise();
  CUfunction function = call.use(module).function;
  call.require(function->program.use_count() == 1 || call.status() != CUDA_SUCCESS,
               "its kernel's launches must have finished");
  for (ptx::Word address : function->program->globals) call.context().memory.free(address);
  call.destroy(function);
  return call.destroy(module);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  Call call;
  call.require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               "the stand-in must know the attribute");
  call.require(value <= call.context().shared_bytes(), "the card must have that much");
  call.use(function).allowed_shared_bytes = value;
  return call.status();
}

stand_in::Kernel::Kernel(const Call& call, const CUDA_KERNEL_NODE_PARAMS& p)
    : function(&call.use(p.func)), launch{p.gridDimX, p.blockDimX, p.sharedMemBytes} {
  const ptx::Program& program = *function->program;
  call.require(p.gridDimY == 1 && p.gridDimZ == 1 && p.blockDimY == 1 && p.blockDimZ == 1,
               "the stand-in runs grids of one dimension");
  call.require(launch.blocks >= 1 && launch.blocks <= INT32_MAX, "there are 1 to 2^31 - 1 blocks");
  call.require(launch.threads >= 1 && launch.threads <= 1024, "a block has 1 to 1024 threads");
  call.require(program.required_threads == 0 || launch.threads == program.required_threads,
               "the block must have the size that .reqntid gives");
  call.require(launch.shared_bytes <= function->allowed_shared_bytes,
               "shared memory above 48 KiB must have been asked for");
  call.require(!p.extra && (p.kernelParams || program.parameters == 0),
               "the stand-in takes arguments in kernelParams");
  for (int i = 0; i < program.parameters; ++i) {
    std::memcpy(&launch.arguments.emplace_back(), p.kernelParams[i], sizeof(ptx::Word));
  }
}

std::function<void()> stand_in::Kernel::work(const Call& call) const {
  return [program = call.use(function).program, launch = launch, &context = call.context()] {
    try {
      if (is_chosen("FAULT", program->entry))
        throw ptx::Fault(ptx::Fault::Cause::Address, "as asked");
      if (is_chosen("HANG", program->entry)) context.is_hung = true;
      if (!context.is_hung) ptx::run(*program, launch, context.memory);
    } catch (const ptx::Fault& fault) {
      throw ptx::Fault(fault.cause, "kernel " + program->entry + " stopped: " + fault.what());
    }
  };
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  Call call;
  stand_in::Kernel kernel(call, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                 shared_bytes, arguments, extra});
  return call.enqueue(stream, kernel.work(call));
}
