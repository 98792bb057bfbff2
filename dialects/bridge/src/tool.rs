//! mlir-opt's command line and main, and contexts for work before and after them.

use crate::Op;
use crate::sys::{collect, hedraImportLLVM, hedraOptMain, hedraParseCommandLine, hedraRegisterDialects, string_ref};
use anyhow::{Context as _, Result};
use melior::dialect::DialectRegistry;
use mlir_sys::*;
use std::ffi::{CString, OsString, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// All of upstream's dialects and passes, and the poly dialect.
pub struct Tool(DialectRegistry);

/// The files named on the command line; `-` is a standard stream.
pub struct Files {
    pub input: PathBuf,
    pub output: PathBuf,
}

impl Default for Tool {
    fn default() -> Self {
        let registry = DialectRegistry::new();
        melior::utility::register_all_dialects(&registry);
        melior::utility::register_all_passes();
        unsafe { hedraRegisterDialects(registry.to_raw()) };
        Self(registry)
    }
}

impl Tool {
    /// Parses mlir-opt's flags. Exits after `--help` or a bad flag.
    pub fn parse_command_line(&self, arguments: &[OsString], overview: &str) -> Result<Files> {
        let arguments = arguments.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        // LLVM's options may keep pointers into these.
        let argv: Vec<_> = arguments.leak().iter().map(|word| word.as_ptr()).collect();
        let ((_, output), input) = collect(|_, input| {
            collect(|callback, output| unsafe {
                let (count, overview) = (argv.len() as _, string_ref(overview));
                hedraParseCommandLine(count, argv.as_ptr(), overview, self.0.to_raw(), callback, input, output)
            })
        });
        Ok(Files { input: OsString::from_vec(input).into(), output: OsString::from_vec(output).into() })
    }

    /// Runs the command line's pipeline on MLIR text or bytecode. On failure MLIR has printed why.
    pub fn run(&self, source: &[u8], name: &Path) -> Option<Vec<u8>> {
        let (succeeded, output) = collect(|callback, output| unsafe {
            hedraOptMain(string_ref(source), string_ref(name.as_os_str().as_bytes()), self.0.to_raw(), callback, output)
        });
        succeeded.then_some(output)
    }

    pub fn context(&self) -> Context {
        let context = melior::Context::new_with_registry(&self.0, false);
        for dialect in ["llvm", "dlti"] {
            context.get_or_load_dialect(dialect);
        }
        Context(context)
    }
}

pub struct Context(melior::Context);

impl Context {
    pub fn parse(&self, source: &[u8]) -> Result<Op> {
        let terminated = [source, b"\0"].concat();
        let source = string_ref(&terminated[..source.len()]);
        let op = unsafe { mlirOperationCreateParse(self.0.to_raw(), source, string_ref("pipeline output")) };
        Op::from_nullable(op).context("the pipeline's output does not parse")
    }

    /// Translates an `LLVMModuleRef` to the llvm dialect.
    ///
    /// # Safety
    /// `module` must be a valid module. This takes it over.
    pub unsafe fn import_llvm(&self, module: *mut c_void) -> Result<Op> {
        Op::from_nullable(unsafe { hedraImportLLVM(self.0.to_raw(), module) }).context("MLIR cannot import the loops")
    }
}

impl Op {
    /// Runs passes on a module.
    pub fn run_passes(self, pipeline: &str) -> Result<()> {
        let succeeded = unsafe {
            let manager = mlirPassManagerCreate(mlirOperationGetContext(self.raw()));
            let (parsed, _) = collect(|callback, message| {
                let passes = mlirPassManagerGetAsOpPassManager(manager);
                mlirOpPassManagerAddPipeline(passes, string_ref(pipeline), callback, message)
            });
            let succeeded = parsed.value != 0 && mlirPassManagerRunOnOp(manager, self.raw()).value != 0;
            mlirPassManagerDestroy(manager);
            succeeded
        };
        anyhow::ensure!(succeeded, "{pipeline} failed");
        Ok(())
    }

    /// Translates a module to a new `LLVMModuleRef`.
    ///
    /// # Safety
    /// `context` must be a valid `LLVMContextRef`.
    pub unsafe fn export_llvm(self, context: *mut c_void) -> Result<*mut c_void> {
        let module = unsafe { mlirTranslateModuleToLLVMIR(self.raw(), context.cast()) };
        anyhow::ensure!(!module.is_null(), "the pipeline must end in the llvm dialect, as hedra-cpu and hedra-cuda do");
        Ok(module.cast())
    }
}
