#include "codegen/pipeline.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>
#include <mutex>

#include "codegen/host/tuning.h"
#include "support/error.h"

namespace kermes::codegen {
namespace {

void initialise_llvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // LLVM ends the process if one of these returns. This copy of LLVM is ours alone.
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { fail(ErrorCode::Internal, "LLVM: ", reason); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
}

void throw_if_error(const llvm::DiagnosticInfo* diagnostic, void*) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  fail(ErrorCode::Internal, "LLVM: ", text);
}

std::unique_ptr<llvm::TargetMachine> create_target(const Machine& machine) {
  static std::once_flag once;
  std::call_once(once, initialise_llvm);
  llvm::Triple triple(machine.triple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target) internal_error(error);
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, machine.cpu, machine.features, {}, llvm::Reloc::PIC_));
}

// LLVM's older pass manager, which its code generators still need, also has the lighter headers.
using Passes = llvm::legacy::PassManager;

void describe_target(Passes& passes, const llvm::TargetMachine& target) {
  // Calls are to be left as they are written: the loader knows only a few functions.
  llvm::TargetLibraryInfoImpl library(target.getTargetTriple());
  library.disableAllFunctions();
  passes.add(new llvm::TargetLibraryInfoWrapperPass(library));
  passes.add(llvm::createTargetTransformInfoWrapperPass(target.getTargetIRAnalysis()));
}

// A GPU reads a vector from shared memory in one instruction only if it is known to be aligned.
void infer_alignments(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& access : llvm::instructions(function)) {
      llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
      if (!pointer || !llvm::getLoadStoreType(&access)->isVectorTy()) continue;
      llvm::Align known = llvm::getKnownAlignment(pointer, module.getDataLayout());
      llvm::setLoadStoreAlignment(&access, std::max(known, llvm::getLoadStoreAlignment(&access)));
    }
  }
}

// A code generator's passes.
class GeneratorPasses : public Passes {
 public:
  GeneratorPasses(bool is_lean, llvm::StringRef features)
      : is_lean_(is_lean), features_(features) {}

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (!is_lean_ || !host::is_idle_pass(pass->getPassName(), features_))
      Passes::add(owned.release());
  }

 private:
  bool is_lean_;
  llvm::StringRef features_;
};

bool may_be_lean(const llvm::Module& module) {
  return module.getTargetTriple().isX86() && !host::needs_every_pass(module);
}

class Emitter {
 public:
  Emitter(llvm::TargetMachine& target, llvm::CodeGenFileType type, bool is_lean)
      : passes_(is_lean, target.getTargetFeatureString()) {
    describe_target(passes_, target);
    KERMES_CHECK(!target.addPassesToEmitFile(passes_, stream_, nullptr, type));
  }

  std::string emit(llvm::Module& module) {
    output_.clear();
    passes_.run(module);
    return {output_.data(), output_.size()};
  }

 private:
  llvm::SmallVector<char, 0> output_;
  llvm::raw_svector_ostream stream_{output_};
  GeneratorPasses passes_;
};

// NVIDIA's driver takes text, and makes the machine code itself.
llvm::CodeGenFileType object_type(const llvm::TargetMachine& target) {
  return target.getTargetTriple().isNVPTX() ? llvm::CodeGenFileType::AssemblyFile
                                            : llvm::CodeGenFileType::ObjectFile;
}

// Serves one thread at a time. Setting one up costs more than compiling a small kernel.
class Compiler {
 public:
  explicit Compiler(const Machine& machine) : target_(create_target(machine)) {
    describe_target(optimiser_, *target_);
    optimiser_.add(llvm::createTypeBasedAAWrapperPass());
    optimiser_.add(llvm::createAlwaysInlinerLegacyPass(/*InsertLifetime=*/false));
    optimiser_.add(llvm::createPromoteMemoryToRegisterPass());
    optimiser_.add(llvm::createEarlyCSEPass());
    optimiser_.add(llvm::createInstructionCombiningPass());
    optimiser_.add(llvm::createCFGSimplificationPass());
    optimiser_.add(llvm::createLICMPass());
  }

  std::string compile(const std::string& name, const std::function<void(llvm::Module&)>& write,
                      const Dump& dump) {
    llvm::Module& module = *new llvm::Module(name, context_.emplace());  // The context owns it.
    context_->setDiagnosticHandlerCallBack(throw_if_error);
    module.setTargetTriple(target_->getTargetTriple());
    module.setDataLayout(target_->createDataLayout());
    write(module);
    std::string text;
    llvm::raw_string_ostream stream(text);
    if (llvm::verifyModule(module, &stream)) fail(ErrorCode::Internal, "invalid LLVM IR: ", text);
    optimiser_.run(module);
    infer_alignments(module);
    if (target_->getTargetTriple().isX86()) host::prepare_for_x86(module);
    if (dump) {
      module.print(stream, nullptr);
      dump(Stage::Llvm, text);
      dump(Stage::Assembly, assembly(*llvm::CloneModule(module).release()));
    }
    std::string object = emit(module);
    context_.reset();
    return object;
  }

 private:
  std::string emit(llvm::Module& module) {
    bool is_lean = may_be_lean(module);
    return emitters_.try_emplace(is_lean, *target_, object_type(*target_), is_lean)
        .first->second.emit(module);
  }

  // By a new emitter: one that has been used believes that it has opened its section already.
  std::string assembly(llvm::Module& module) {
    printer_.emplace(*target_, llvm::CodeGenFileType::AssemblyFile, may_be_lean(module));
    std::string text = printer_->emit(module);
    printer_.reset();
    return text;
  }

  std::unique_ptr<llvm::TargetMachine> target_;
  std::optional<llvm::LLVMContext> context_;
  Passes optimiser_;
  std::map<bool, Emitter> emitters_;  // By whether they are lean.
  std::optional<Emitter> printer_;    // Here, so that unwinding does not touch it.
};

// Compilers are never destroyed. Threads may still be using them at exit, and one that has thrown
// is unsafe to touch: unwinding through LLVM runs none of its destructors.
class CompilerPool {
 public:
  Compiler& take(const Machine& machine) {
    std::unique_lock lock(mutex_);
    if (auto idle = idle_.extract(machine)) return *idle.mapped();
    lock.unlock();
    return *new Compiler(machine);
  }

  void give_back(const Machine& machine, Compiler& compiler) {
    std::lock_guard lock(mutex_);
    idle_.emplace(machine, &compiler);
  }

 private:
  std::mutex mutex_;
  std::multimap<Machine, Compiler*> idle_;
};

}  // namespace

std::string compile_object(const Machine& machine, const std::string& name,
                           const std::function<void(llvm::Module&)>& write, const Dump& dump) {
  static CompilerPool& pool = *new CompilerPool;
  try {
    Compiler& compiler = pool.take(machine);
    std::string object = compiler.compile(name, write, dump);
    pool.give_back(machine, compiler);
    return object;
  } catch (const Error& error) {
    fail(error.code(), "compiling kernel ", name, " for ", machine.cpu, ": ", error.what());
  }
}

}  // namespace kermes::codegen
