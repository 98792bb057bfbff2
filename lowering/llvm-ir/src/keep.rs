//! Lets the arrays of GPU nests stay on the device while a host loop goes round, and from one nest to the next.
//!
//!   before: do { nest(a, b, &err); a[0] = 1; if (..) print(a); } while (err > tol);
//!   after:  do { nest(a, b, &err); before_write(a); a[0] = 1; if (..) { settle(); print(a); } before_read(&err); }
//!           while (err > tol); settle();
//!
//! Nothing is proved about addresses. Every path from such a nest, through nest functions too, tells the runtime of
//! each access until it meets a `settle`, which brings everything back. One stands before whatever has unknown
//! effects, and where no such nest can follow. Memory that is released is announced as a write. Any other loop is
//! announced once, as a read of everything and a write of each object that it stores to. It has unknown effects if the
//! size of one of those is not known, as do the CPU's versions of a nest.

use crate::filter::{Heap, heap_call, intrinsic, is_hint, obstacle};
use crate::link::{add_helpers, erase_lifetimes};
use crate::objects::{object_of, size_of};
use crate::reuse::{KEEP, TAKE};
use anyhow::Result;
use hedra_cfg::Cfg;
use hedra_llvm_api::{Block, Builder, Module, Value, graph_of};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::core::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMOpcode::*, LLVMTypeKind, target};

const OPEN: &str = "hedra_gpu_open";
const OPEN_KEEPING: &str = "hedra_gpu_open_keeping";
const END: &str = "hedra_gpu_end";

/// What a nest function calls for memory that is not the program's.
const OWN_MEMORY: [&str; 3] = ["malloc", "hedra_gpu_staging", "__errno_location"];
/// What else it calls that leaves the program's memory alone, or knows what is kept.
const HARMLESS: [&str; 12] = [
    "free",
    "qsort",
    "write",
    OPEN,
    "hedra_gpu_alloc",
    "hedra_gpu_memset",
    "hedra_gpu_upload",
    "hedra_gpu_launch",
    "hedra_gpu_download",
    "hedra_gpu_download_changes",
    "hedra_gpu_healthy",
    "hedra_gpu_free",
];

/// A copy of at most this many bytes keeps its constant size.
const SMALL_COPY: u64 = 256;

/// Each helper's name, result and parameters, and what it returns while no thread keeps anything.
const HELPERS: [[&str; 4]; 4] = [
    ["settle", "void", "", ""],
    ["before_read", "void", "ptr %start, i64 %bytes", ""],
    ["before_write", "void", "ptr %start, i64 %bytes", ""],
    ["before_copy", "i64", "ptr %to, ptr %from, i64 %bytes", "%bytes"],
];

/// `hedra.x` calls `hedra_gpu_x` if that can matter, so a loop that stays on the CPU makes no more calls than it did.
fn helpers_text() -> String {
    let define = |[name, result, parameters, otherwise]: [&str; 4]| {
        let (assign, answer) = if result == "void" { ("", "") } else { ("%answer =", "%answer") };
        format!(
            "declare {result} @hedra_gpu_{name}({parameters}) nounwind
             define {result} @hedra.{name}({parameters}) alwaysinline nounwind {{
               %keepers = load atomic i32, ptr @hedra_gpu_keepers monotonic, align 4
               %none = icmp eq i32 %keepers, 0
               br i1 %none, label %skip, label %tell
             tell:
               {assign} call {result} @hedra_gpu_{name}({parameters}) cold
               ret {result} {answer}
             skip:
               ret {result} {otherwise}
             }}\n"
        )
    };
    format!("@hedra_gpu_keepers = external global i32\n{}", HELPERS.map(define).concat())
}

/// What an instruction does to the program's memory. Accesses have an address and a size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Effect {
    None,
    Read(Value, Value),
    Write(Value, Value),
    /// The memory is never read again.
    Release(Value, Value),
    Copy,
    Unknown,
}

fn is_call_of(step: Value, names: &[&str]) -> bool {
    step.is(LLVMIsACallInst) && step.callee().is_some_and(|callee| names.contains(&callee.name().as_str()))
}

fn is_pointer(value: Value) -> bool {
    unsafe { LLVMGetTypeKind(value.kind()) == LLVMTypeKind::LLVMPointerTypeKind }
}

/// Whether an address in a nest function is in memory of that function's own.
fn is_own(address: Value) -> bool {
    object_of(address).is(LLVMIsAAllocaInst) || is_call_of(object_of(address), &OWN_MEMORY)
}

fn is_small(size: Value) -> bool {
    size.is(LLVMIsAConstantInt) && unsafe { LLVMConstIntGetZExtValue(size.0) } <= SMALL_COPY
}

/// A host function, or a nest function.
struct Code<'a> {
    module: Module,
    blocks: IndexSet<Block>,
    cfg: Cfg,
    /// In a host function, the nests that keep their arrays.
    keepers: Option<&'a IndexSet<Value>>,
    /// The loops in which telling the runtime of each access would cost too much, each with its effects as a whole.
    busy: IndexMap<usize, Vec<Effect>>,
}

/// What lies on the paths from some place, until they must settle or come to a nest that keeps its arrays.
#[derive(Default)]
struct Paths {
    /// By the instruction that each comes before.
    effects: IndexMap<Value, Vec<Effect>>,
    nests: IndexSet<Value>,
    /// The blocks with those nests, or with a release.
    goals: IndexSet<usize>,
}

impl<'a> Code<'a> {
    fn of(module: Module, function: Value, keepers: Option<&'a IndexSet<Value>>) -> Self {
        let (blocks, cfg) = graph_of(function);
        let mut code = Self { module, blocks, cfg, keepers, busy: IndexMap::new() };
        let as_a_whole = |(at, found): (usize, &hedra_cfg::Loop)| {
            let steps = || found.blocks.iter().flat_map(|&block| code.blocks[block].instructions());
            // Guards and copies follow row pointers, once for each row.
            let is_light = |step| match code.effect(step) {
                Effect::Read(..) => keepers.is_none() && is_pointer(step),
                effect => effect == Effect::None,
            };
            let is_busy = !steps().all(is_light) && !steps().any(|step| code.calls_keeper(step));
            is_busy.then(|| (at, keepers.and_then(|_| code.summary(found)).unwrap_or(vec![Effect::Unknown])))
        };
        code.busy = code.cfg.loops.iter().enumerate().filter_map(as_a_whole).collect();
        code
    }

    /// What stands for all of a loop's accesses, before it.
    fn summary(&self, whole: &hedra_cfg::Loop) -> Option<Vec<Effect>> {
        let inside: IndexSet<_> = whole.blocks.iter().map(|&block| self.blocks[block]).collect();
        let start = Value(unsafe { LLVMConstNull(LLVMPointerTypeInContext(self.module.context(), 0)) });
        let mut effects = IndexSet::from([Effect::Read(start, self.size(u64::MAX))]);
        for step in inside.iter().flat_map(|block| block.instructions()) {
            match self.effect(step) {
                Effect::None | Effect::Read(..) => {}
                Effect::Write(address, _) => {
                    let object = Some(object_of(address));
                    let object = object.filter(|it| !it.is(LLVMIsAInstruction) || !inside.contains(&it.block()))?;
                    effects.insert(Effect::Write(object, size_of(object, self.module)?));
                }
                _ => return None,
            }
        }
        Some(effects.into_iter().collect())
    }

    fn size(&self, bytes: u64) -> Value {
        Value(unsafe { LLVMConstInt(LLVMInt64TypeInContext(self.module.context()), bytes, 0) })
    }

    fn calls_keeper(&self, step: Value) -> bool {
        step.callee().zip(self.keepers).is_some_and(|(callee, keepers)| keepers.contains(&callee))
    }

    fn effect(&self, step: Value) -> Effect {
        match step.opcode() {
            LLVMLoad => self.access(step, step.operands()[0], step, Effect::Read),
            LLVMStore => self.access(step, step.operands()[1], step.operands()[0], Effect::Write),
            LLVMCall => self.heap_or_stack(step).unwrap_or_else(|| self.call(step)),
            LLVMRet if self.keepers.is_some() => Effect::Unknown,
            LLVMInvoke | LLVMCallBr | LLVMResume | LLVMFence | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg => {
                Effect::Unknown
            }
            _ => Effect::None,
        }
    }

    fn access(&self, step: Value, address: Value, value: Value, effect: fn(Value, Value) -> Effect) -> Effect {
        if self.keepers.is_none() && is_own(address) {
            return Effect::None;
        }
        unsafe {
            let is_plain = LLVMGetVolatile(step.0) == 0
                && LLVMGetOrdering(step.0) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
                && LLVMGetPointerAddressSpace(address.kind()) == 0
                && LLVMGetTypeKind(value.kind()) != LLVMTypeKind::LLVMScalableVectorTypeKind;
            let bytes = || target::LLVMStoreSizeOfType(target::LLVMGetModuleDataLayout(self.module.0), value.kind());
            if is_plain { effect(address, self.size(bytes())) } else { Effect::Unknown }
        }
    }

    /// The effect of a host's call that gets or releases memory. C++'s `new` may throw, or run the program's own code.
    fn heap_or_stack(&self, step: Value) -> Option<Effect> {
        let (operands, name) = (self.keepers.map(|_| step.operands())?, step.callee()?.name());
        let release = |object| Some(Effect::Release(object, size_of(object, self.module)?));
        match (name.as_str(), heap_call(step)) {
            ("malloc" | "calloc", Some(_)) | (TAKE, _) => Some(Effect::None),
            (KEEP, _) => Some(Effect::Release(operands[1], operands[2])),
            ("_ZdlPvm" | "_ZdaPvm", Some(_)) => Some(Effect::Release(operands[0], operands[1])),
            (_, Some(Heap::Releases)) => release(operands[0]),
            _ if name.starts_with("llvm.lifetime.end") => {
                release(operands[0]).filter(|effect| !matches!(effect, &Effect::Release(_, bytes) if is_small(bytes)))
            }
            _ => None,
        }
    }

    fn call(&self, step: Value) -> Effect {
        let (operands, name) = (step.operands(), intrinsic(step));
        let Some(callee) = step.callee() else { return Effect::Unknown };
        let is_block_move = ["memset.p0", "memcpy.p0.p0", "memmove.p0.p0"]
            .iter()
            .any(|kind| callee.name() == format!("llvm.{kind}.i64"));
        // The last argument says whether it is volatile.
        if is_block_move && unsafe { LLVMIsNull(operands[3].0) } != 0 {
            let sets = name.is_some_and(|name| name == "memset");
            return if sets { Effect::Write(operands[0], operands[2]) } else { Effect::Copy };
        }
        let is_arithmetic = !operands[..operands.len() - 1].iter().chain([&step]).any(|&value| is_pointer(value))
            && (obstacle(step).is_none() || name.is_some() && callee.has_attribute("speculatable"));
        let is_ours =
            self.keepers.is_none() && [&OWN_MEMORY[..], &HARMLESS, &[END]].iter().any(|it| is_call_of(step, it));
        if is_hint(step) || is_arithmetic || is_ours || self.calls_keeper(step) {
            Effect::None
        } else {
            Effect::Unknown
        }
    }

    /// Follows every path from `first`, and settles where one leaves the blocks that are `wanted`.
    fn follow(&self, first: Value, wanted: impl Fn(usize) -> bool) -> Paths {
        let (mut paths, mut entered, mut pending) = (Paths::default(), IndexSet::new(), vec![first]);
        'paths: while let Some(first) = pending.pop() {
            let block = self.blocks.get_index_of(&first.block()).expect("it is in this function");
            let (next, last) = (&self.cfg.successors[block], first.block().terminator());
            let is_announced = self.cfg.loop_of[block].is_some_and(|at| self.busy.contains_key(&at));
            let steps = first.block().instructions().into_iter().skip_while(|&step| step != first);
            for step in steps {
                let mut effects = match self.effect(step) {
                    Effect::None if step == last => self.entering(block, &wanted),
                    effect => vec![effect],
                };
                effects.retain(|&effect| !is_announced || effect == Effect::Unknown);
                if self.calls_keeper(step) || matches!(effects[..], [Effect::Release(..)]) {
                    paths.goals.insert(block);
                }
                paths.nests.extend(step.callee().filter(|_| self.calls_keeper(step)));
                let stops = effects == [Effect::Unknown] || self.calls_keeper(step);
                paths.effects.insert(step, effects);
                if stops {
                    continue 'paths;
                }
            }
            for &to in next.iter().filter(|&&to| entered.insert(to)) {
                match (wanted(to), self.blocks[to].first_step()) {
                    (true, step) => pending.push(step),
                    (false, step) => _ = paths.effects.insert(step, vec![Effect::Unknown]),
                }
            }
        }
        paths
    }

    /// The effects of the loops that `block` leads into.
    fn entering(&self, block: usize, wanted: impl Fn(usize) -> bool) -> Vec<Effect> {
        let effects = |&to: &usize| {
            let at = self.cfg.loop_of[to].filter(|&at| !self.cfg.loops[at].blocks.contains(&block))?;
            if wanted(to) { self.busy.get(&at).cloned() } else { Some(vec![Effect::Unknown]) }
        };
        let all: Vec<_> = self.cfg.successors[block].iter().filter_map(effects).flatten().collect();
        if all.contains(&Effect::Unknown) { vec![Effect::Unknown] } else { all }
    }

    /// `ends`, and the blocks that lead to them through those that `passes` accepts.
    fn leading_to(&self, mut ends: IndexSet<usize>, passes: impl Fn(usize) -> bool) -> IndexSet<usize> {
        let mut visited = 0;
        while let Some(&block) = ends.get_index(visited) {
            ends.extend(self.cfg.predecessors[block].iter().copied().filter(|&from| passes(from)));
            visited += 1;
        }
        ends
    }

    /// The paths after a call of a nest, as far as there is something to gain.
    fn after(&self, call: Value) -> Paths {
        let first = Value(unsafe { LLVMGetNextInstruction(call.0) });
        let Paths { effects, goals, .. } = self.follow(first, |_| true);
        let wanted = self.leading_to(goals, |block| {
            effects.get(&self.blocks[block].terminator()).is_some_and(|last| *last != [Effect::Unknown])
        });
        self.follow(first, |block| wanted.contains(&block))
    }
}

/// The effects in a nest function, if it has a GPU run that needs nothing settled.
fn inside(module: Module, nest: Value) -> Option<IndexMap<Value, Vec<Effect>>> {
    let code = Code::of(module, nest, None);
    let Paths { effects, .. } = code.follow(code.blocks[0].first_step(), |_| true);
    let ends = |block: &usize| code.blocks[*block].instructions().into_iter().any(|step| is_call_of(step, &[END]));
    let before = code.leading_to(code.cfg.order.iter().copied().filter(ends).collect(), |_| true);
    let is_clear = |&block: &usize| effects.get(&code.blocks[block].terminator()).is_some_and(Vec::is_empty);
    (!before.is_empty() && before.iter().all(is_clear)).then_some(effects)
}

/// Those of `nests` that lead to one of them or follow one, with the paths after each in its host.
fn linked(module: Module, nests: &IndexSet<Value>) -> IndexMap<Value, Paths> {
    let mut hosts = IndexMap::new();
    let with_paths = |&nest: &Value| {
        let [call] = nest.users()[..] else { return None };
        let function = Value(unsafe { LLVMGetBasicBlockParent(call.block().0) });
        Some((nest, hosts.entry(function).or_insert_with(|| Code::of(module, function, Some(nests))).after(call)))
    };
    let mut found: IndexMap<_, _> = nests.iter().filter_map(with_paths).collect();
    let reached: IndexSet<_> = found.values().flat_map(|paths| paths.nests.iter().copied()).collect();
    found.retain(|nest, paths| !paths.nests.is_empty() || reached.contains(nest));
    found
}

pub fn keep_on_device(host: Module, nests: impl Iterator<Item = Value>) -> Result<()> {
    let Some(open) = host.function(OPEN) else { return Ok(()) };
    let insides: IndexMap<_, _> = nests.filter_map(|nest| Some((nest, inside(host, nest)?))).collect();
    // A nest that is dropped becomes an unknown call to the others.
    let mut keepers: IndexSet<_> = insides.keys().copied().collect();
    let outsides = loop {
        let found = linked(host, &keepers);
        if found.len() == keepers.len() {
            break found;
        }
        keepers = found.into_keys().collect();
    };
    if keepers.is_empty() {
        return Ok(());
    }
    let names = HELPERS.map(|[name, ..]| format!("hedra.{name}"));
    let [settle, read, write, copy] = add_helpers(host, &helpers_text(), names.each_ref().map(String::as_str))?;
    let open_keeping = host.add_function(OPEN_KEEPING, unsafe { LLVMGlobalGetValueType(open.0) });
    let all = keepers.iter().flat_map(|nest| insides[nest].iter().chain(&outsides[nest].effects));
    let (effects, builder): (IndexSet<_>, _) = (
        all.flat_map(|(&step, effects)| effects.iter().map(move |&effect| (step, effect))).collect(),
        Builder::new(host),
    );
    for &(step, effect) in &effects {
        let tell = |helper, arguments: &[Value]| builder.call_before(step, helper, arguments);
        let operands = step.operands();
        match effect {
            Effect::None if step.callee() == Some(open) => step.set_operand(operands.len() - 1, open_keeping),
            Effect::None => {}
            Effect::Read(address, bytes) => _ = tell(read, &[address, bytes]),
            Effect::Write(address, bytes) | Effect::Release(address, bytes) => _ = tell(write, &[address, bytes]),
            Effect::Copy if is_small(operands[2]) => {
                tell(read, &[operands[1], operands[2]]);
                tell(write, &[operands[0], operands[2]]);
            }
            Effect::Copy => step.set_operand(2, tell(copy, &operands[..3])),
            Effect::Unknown => _ = tell(settle, &[]),
        }
    }
    // Results may come back to a local after the iteration that declared it.
    erase_lifetimes(effects.iter().map(|&(step, _)| step));
    Ok(())
}
