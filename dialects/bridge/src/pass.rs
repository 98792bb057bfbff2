//! Passes and pipelines written in Rust, registered by name beside upstream's.

use crate::sys::{hedraRegisterPass, hedraRegisterPipeline, string, string_ref};
use crate::{Located, Op};
use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use mlir_sys::*;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::{Mutex, OnceLock};

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// The names of the options that it takes.
    pub options: &'static [&'static str],
    pub run: fn(Op, &Options) -> Result<()>,
}

/// A name for a pipeline string.
pub struct Pipeline {
    pub name: &'static str,
    pub summary: &'static str,
    pub options: &'static [&'static str],
    pub expand: fn(&Options) -> Result<String>,
}

static PASSES: Mutex<Vec<&Pass>> = Mutex::new(Vec::new());
static PIPELINES: Mutex<Vec<&Pipeline>> = Mutex::new(Vec::new());

/// Markdown tables of all that has been registered, for MLIR's `--help` knows nothing of their options.
pub fn reference() -> Result<String> {
    let row = |name: &str, options: &[&str], summary: &str| {
        let options: Vec<_> = options.iter().map(|option| format!("`{option}`")).collect();
        format!("| `{name}` | {} | {summary} |\n", options.join(", "))
    };
    let (passes, pipelines) = (PASSES.lock().expect("nothing panicked"), PIPELINES.lock().expect("nothing panicked"));
    let mut text = "## Passes\n\n| Pass | Options | Job |\n|---|---|---|\n".to_string();
    text.extend(passes.iter().map(|pass| row(pass.name, pass.options, pass.summary)));
    text += "\n## Pipelines\n\n| Pipeline | Options | Job |\n|---|---|---|\n";
    text.extend(pipelines.iter().map(|pipeline| row(pipeline.name, pipeline.options, pipeline.summary)));
    for pipeline in pipelines.iter() {
        let steps = (pipeline.expand)(&Options(IndexMap::new()))?.replace("{}", "").replace(',', ", ");
        text += &format!("\nWith no options, `{}` stands for:\n\n> `{steps}`\n", pipeline.name);
    }
    Ok(text)
}

impl Pass {
    pub fn register(&'static self) {
        PASSES.lock().expect("nothing panicked").push(self);
        unsafe { hedraRegisterPass((&raw const *self).cast(), string_ref(self.name), string_ref(self.summary)) }
    }
}

impl Pipeline {
    pub fn register(&'static self) {
        PIPELINES.lock().expect("nothing panicked").push(self);
        unsafe { hedraRegisterPipeline((&raw const *self).cast(), string_ref(self.name), string_ref(self.summary)) }
    }
}

/// The `name=value` words between a pass's braces. A bare name means `name=true`.
pub struct Options(IndexMap<String, String>);

impl Options {
    fn parse(text: &str, owner: &str, known: &[&str]) -> Result<Self> {
        let words = text.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "true")));
        let options: IndexMap<_, _> = words.map(|(name, value)| (name.to_string(), value.to_string())).collect();
        match options.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) if known.is_empty() => bail!("{owner} has no option '{name}': it takes none"),
            Some(name) => bail!("{owner} has no option '{name}': it takes {}", known.join(", ")),
            None => Ok(Self(options)),
        }
    }

    /// A comma-separated list, empty if the option is absent.
    pub fn list<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        let items = self.0.get(name).into_iter().flat_map(|value| value.split(','));
        items
            .map(|item| item.parse().map_err(|_| anyhow!("'{item}' is not a valid value for option '{name}'")))
            .collect()
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let mut values = self.list(name)?;
        if values.len() > 1 {
            bail!("option '{name}' takes one value");
        }
        Ok(values.pop())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }
}

static SCOP_VERIFIER: OnceLock<fn(Op) -> Result<()>> = OnceLock::new();

/// Sets the function that MLIR's verifier calls for each `poly.scop`.
pub fn set_scop_verifier(verify: fn(Op) -> Result<()>) {
    SCOP_VERIFIER.get_or_init(|| verify);
}

/// Runs `work`, turning an error or a panic into a diagnostic.
fn diagnose(op: Op, work: impl FnOnce() -> Result<()>) -> bool {
    let location = op.location();
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("internal error in Hedra")));
    outcome.map_err(|error| Located::report(&error, location)).is_ok()
}

unsafe fn answer(text: &str, callback: MlirStringCallback, buffer: *mut c_void) {
    unsafe { callback.expect("the bridge passes a callback")(string_ref(text), buffer) }
}

#[unsafe(no_mangle)]
extern "C" fn hedraVerifyScop(op: MlirOperation) -> bool {
    let op = Op::new(op);
    diagnose(op, || SCOP_VERIFIER.get().map_or(Ok(()), |verify| verify(op)))
}

/// A pass may not load a dialect while it runs, so each asks for all that Hedra builds.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedraInsertBuiltDialects(registry: MlirDialectRegistry) {
    for handle in [
        mlirGetDialectHandle__arith__,
        mlirGetDialectHandle__gpu__,
        mlirGetDialectHandle__llvm__,
        mlirGetDialectHandle__math__,
        mlirGetDialectHandle__memref__,
        mlirGetDialectHandle__omp__,
        mlirGetDialectHandle__scf__,
        mlirGetDialectHandle__vector__,
    ] {
        unsafe { mlirDialectHandleInsertDialect(handle(), registry) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedraRunPass(pass: &Pass, op: MlirOperation, options: MlirStringRef) -> bool {
    let (op, options) = (Op::new(op), unsafe { string(options) });
    diagnose(op, || (pass.run)(op, &Options::parse(&options, pass.name, pass.options)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedraCheckPassOptions(
    pass: &Pass,
    options: MlirStringRef,
    callback: MlirStringCallback,
    buffer: *mut c_void,
) -> bool {
    let parsed = Options::parse(&unsafe { string(options) }, pass.name, pass.options);
    parsed.map_err(|error| unsafe { answer(&error.to_string(), callback, buffer) }).is_ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedraExpandPipeline(
    pipeline: &Pipeline,
    options: MlirStringRef,
    callback: MlirStringCallback,
    buffer: *mut c_void,
) -> bool {
    let options = Options::parse(&unsafe { string(options) }, pipeline.name, pipeline.options);
    let expanded = options.and_then(|options| (pipeline.expand)(&options));
    let succeeded = expanded.is_ok();
    unsafe { answer(&expanded.unwrap_or_else(|error| error.to_string()), callback, buffer) };
    succeeded
}
