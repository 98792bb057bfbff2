// What LLVM's C API lacks for a pass plugin, and nothing else. Every decision is made in Rust.

#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

extern "C" {
void hedraAnnotateModule(LLVMModuleRef);
bool hedraIsCandidate(LLVMModuleRef);
LLVMModuleRef hedraOptimizeModule(LLVMModuleRef, const char *laterPasses, bool isPreLink);
}

namespace {
// Module's move assignment leaves the symbol tables of named metadata and comdats behind.
void replaceContents(Module &module, Module &source) {
  std::vector<std::pair<std::string, SmallVector<MDNode *>>> lists;
  for (NamedMDNode &list : source.named_metadata())
    lists.emplace_back(list.getName(), list.operands());
  for (Module *owner : {&module, &source})
    while (!owner->named_metadata_empty())
      owner->eraseNamedMetadata(&*owner->named_metadata_begin());
  module = std::move(source);
  std::swap(module.getComdatSymbolTable(), source.getComdatSymbolTable());
  for (auto &[name, nodes] : lists)
    for (MDNode *node : nodes)
      module.getOrInsertNamedMetadata(name)->addOperand(node);
}

struct AnnotatePass : PassInfoMixin<AnnotatePass> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    hedraAnnotateModule(wrap(&module));
    return PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

struct HedraPass : PassInfoMixin<HedraPass> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    if (!hedraIsCandidate(wrap(&module)))
      return PreservedAnalyses::all();
    std::string laterPasses;
    raw_string_ostream stream(laterPasses);
    builder.buildModuleOptimizationPipeline(level, phase).printPipeline(stream, [&](StringRef name) {
      return builder.getPassInstrumentationCallbacks()->getPassNameForClassName(name);
    });
    std::unique_ptr<Module> optimized(
        unwrap(hedraOptimizeModule(wrap(&module), laterPasses.c_str(), phase != ThinOrFullLTOPhase::None)));
    if (optimized) {
      analyses.clear();
      replaceContents(module, *optimized);
      // Function passes use these two only if they are cached.
      analyses.getResult<GlobalsAA>(module);
      analyses.getResult<ProfileSummaryAnalysis>(module);
    }
    return PreservedAnalyses::all();
  }
  void printPipeline(raw_ostream &stream, function_ref<StringRef(StringRef)>) { stream << "no-op-module"; }
  static bool isRequired() { return true; }

  PassBuilder &builder;
  OptimizationLevel level;
  ThinOrFullLTOPhase phase;
};

void registerCallbacks(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback([](ModulePassManager &passes, auto) { passes.addPass(AnnotatePass()); });
  builder.registerOptimizerEarlyEPCallback([&](ModulePassManager &passes, auto level, auto phase) {
    passes.addPass(HedraPass{{}, builder, level, phase});
  });
}
} // namespace

static_assert(sizeof(PassPluginLibraryInfo) == 5 * sizeof(void *), "PluginInfo in lib.rs must match");

extern "C" {
PassPluginLibraryInfo hedraGetPluginInfo() { return {LLVM_PLUGIN_API_VERSION, "Hedra", "1", registerCallbacks}; }

void hedraEmitError(LLVMContextRef context, const char *message) { unwrap(context)->emitError(message); }
}
