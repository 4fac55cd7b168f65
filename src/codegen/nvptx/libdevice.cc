#include "codegen/nvptx/libdevice.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include "support/error.h"

asm(".pushsection .rodata\n"
    ".balign 4\n"
    "kermes_libdevice_begin: .incbin \"" KERMES_LIBDEVICE_PATH
    "\"\n"
    "kermes_libdevice_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kermes_libdevice_begin[],
    kermes_libdevice_end[];

namespace kermes::codegen::nvptx {
namespace {

int setting(llvm::StringRef name, std::string_view gpu) {
  if (name == "__CUDA_FTZ") return 0;
  if (name == "__CUDA_PREC_SQRT") return 1;
  KERMES_CHECK(name == "__CUDA_ARCH");
  return 10 * std::stoi(std::string(gpu.substr(gpu.find('_') + 1)));
}

// libdevice asks for its settings by name, from a function that it leaves undefined.
void configure(llvm::Module& module, std::string_view gpu) {
  llvm::Function* ask = module.getFunction("__nvvm_reflect");
  if (!ask) return;
  for (llvm::User* user : llvm::make_early_inc_range(ask->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    auto* name = llvm::cast<llvm::GlobalVariable>(call->getArgOperand(0)->stripPointerCasts());
    llvm::StringRef text =
        llvm::cast<llvm::ConstantDataArray>(name->getInitializer())->getAsCString();
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), setting(text, gpu)));
    call->eraseFromParent();
    if (name->use_empty()) name->eraseFromParent();
  }
  ask->eraseFromParent();
}

}  // namespace

void link_libdevice(llvm::Module& module, std::string_view gpu) {
  auto is_needed = [](const llvm::Function& f) {
    return f.getName().starts_with(kLibdevicePrefix);
  };
  if (llvm::none_of(module, is_needed)) return;

  llvm::StringRef bitcode(kermes_libdevice_begin, kermes_libdevice_end - kermes_libdevice_begin);
  auto library = llvm::getLazyBitcodeModule({bitcode, "libdevice"}, module.getContext());
  if (!library) internal_error(toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  KERMES_CHECK(
      !llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded));

  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.getCallingConv() == llvm::CallingConv::PTX_Kernel) {
      continue;
    }
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  configure(module, gpu);
}

}  // namespace kermes::codegen::nvptx
