// What MLIR's C API lacks, and nothing else. Every decision is made in Rust.

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Target/LLVMIR/Import.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"

#include "PolyDialect.h.inc"
#define GET_OP_CLASSES
#include "PolyOps.h.inc"
#include "PolyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "PolyOps.cpp.inc"

using namespace mlir;

extern "C" {
bool hedraVerifyScop(MlirOperation);
void hedraInsertBuiltDialects(MlirDialectRegistry);
bool hedraRunPass(const void *pass, MlirOperation, MlirStringRef options);
bool hedraCheckPassOptions(const void *pass, MlirStringRef options, MlirStringCallback, void *error);
bool hedraExpandPipeline(const void *pipeline, MlirStringRef options, MlirStringCallback, void *text);
}

void hedra::PolyDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "PolyOps.cpp.inc"
      >();
}

LogicalResult hedra::ScopOp::verifyRegions() { return success(hedraVerifyScop(wrap(getOperation()))); }

namespace {
using ErrorHandler = function_ref<LogicalResult(const Twine &)>;

void append(MlirStringRef text, void *string) { static_cast<std::string *>(string)->append(text.data, text.length); }

struct RustPass : OperationPass<> {
  RustPass(const void *pass, StringRef name, StringRef summary)
      : OperationPass<>(TypeID::getFromOpaquePointer(pass)), pass(pass), name(name), summary(summary) {}
  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }
  StringRef getDescription() const override { return summary; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<RustPass>(*this); }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<hedra::PolyDialect>();
    hedraInsertBuiltDialects(wrap(&registry));
  }
  LogicalResult initializeOptions(StringRef text, ErrorHandler fail) override {
    options = text;
    std::string error;
    return hedraCheckPassOptions(pass, wrap(text), append, &error) ? success() : fail(error);
  }
  void runOnOperation() override {
    if (!hedraRunPass(pass, wrap(getOperation()), wrap(StringRef(options))))
      signalPassFailure();
  }

  const void *pass;
  StringRef name, summary;
  std::string options;
};
} // namespace

extern "C" {
void hedraRegisterDialects(MlirDialectRegistry registry) {
  unwrap(registry)->insert<hedra::PolyDialect>();
  registerAllToLLVMIRTranslations(*unwrap(registry));
  registerLLVMDialectImport(*unwrap(registry));
}

void hedraRegisterPass(const void *pass, MlirStringRef name, MlirStringRef summary) {
  registerPass([=] { return std::make_unique<RustPass>(pass, unwrap(name), unwrap(summary)); });
}

void hedraRegisterPipeline(const void *pipeline, MlirStringRef name, MlirStringRef summary) {
  auto build = [=](OpPassManager &manager, StringRef options, ErrorHandler fail) {
    std::string text;
    return hedraExpandPipeline(pipeline, wrap(options), append, &text) ? parsePassPipeline(text, manager) : fail(text);
  };
  registerPassPipeline(unwrap(name), unwrap(summary), build, [](auto) {});
}

void hedraParseCommandLine(int argc, char **argv, MlirStringRef overview, MlirDialectRegistry registry,
                           MlirStringCallback callback, void *input, void *output) {
  auto files = registerAndParseCLIOptions(argc, argv, unwrap(overview), *unwrap(registry));
  callback(wrap(StringRef(files.first)), input);
  callback(wrap(StringRef(files.second)), output);
}

bool hedraOptMain(MlirStringRef source, MlirStringRef name, MlirDialectRegistry registry,
                  MlirStringCallback callback, void *output) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), unwrap(name));
  auto result = MlirOptMain(stream, std::move(buffer), *unwrap(registry), MlirOptMainConfig::createFromCLOptions());
  callback(wrap(StringRef(text)), output);
  return succeeded(result);
}

MlirOperation hedraImportLLVM(MlirContext context, llvm::Module *module) {
  auto imported = translateLLVMIRToModule(std::unique_ptr<llvm::Module>(module), unwrap(context), false, false, false);
  return wrap(imported ? imported.release().getOperation() : nullptr);
}

bool hedraHasTargetFeature(llvm::TargetMachine *machine, const char *feature) {
  return machine->getMCSubtargetInfo()->checkFeatures(feature);
}

MlirAttribute hedraProperties(MlirOperation op) { return wrap(unwrap(op)->getPropertiesAsAttribute()); }

bool hedraResource(MlirAttribute attribute, MlirStringCallback callback, void *buffer) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute));
  AsmResourceBlob *blob = resource ? resource.getRawHandle().getBlob() : nullptr;
  if (blob)
    callback({blob->getData().data(), blob->getData().size()}, buffer);
  return blob;
}

void hedraEmit(MlirLocation location, bool error, MlirStringRef message) {
  (error ? emitError(unwrap(location)) : emitRemark(unwrap(location))) << unwrap(message);
}
}
