//! Finds the candidates: maximal runs of loops with one way in, one way out and nothing opaque.
//!
//! Each candidate has smaller ones inside it, to be tried if it cannot be raised. The search depends on the
//! module alone, so linking finds the same candidates again.
//!
//! A loop whose only obstacles are [`Assignment`]s is a candidate too. Its guard fails if one would allocate, as is
//! usual the first time, so the candidates inside are not its parts: they stay in the original loop.

use crate::assignment::Assignment;
use crate::filter::obstacle;
use crate::objects::size_of;
use hedra_cfg::Cfg;
use hedra_llvm_api::{Block, Module, Position, Value, graph_of};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;

/// A longer run is cut, so that time grows in step with the size of the file.
const MOST_LOOPS_IN_A_RUN: usize = 24;

/// The locals of a candidate are all alive while it runs, where the original may have given them one stack slot.
const MAX_EXTRA_STACK_BYTES: i64 = 64 << 10;

pub struct Region {
    pub function: Value,
    /// The region starts at this block's terminator.
    pub entry: Block,
    /// It ends after this block's phis.
    pub exit: Block,
    /// The blocks between, each after those that dominate it.
    pub blocks: IndexSet<Block>,
    /// The blocks that always run before it.
    pub dominators: IndexSet<Block>,
    /// Those of them that are in no earlier candidate, so that their values are there whichever version of that ran.
    pub settled: IndexSet<Block>,
    /// The index of the candidate around this one.
    pub parent: Option<usize>,
    /// Whether it holds assignments, and so other candidates that are linked whether or not it is.
    pub assigns: bool,
    /// Of the first loop from the source function that its deepest nest comes from.
    pub position: Option<Position>,
}

/// A loop that is in no candidate.
pub struct Opaque {
    pub position: Option<Position>,
    pub reason: String,
}

#[derive(Default)]
pub struct Survey {
    /// Outer ones first, and otherwise in the order of the program.
    pub regions: Vec<Region>,
    pub opaque: Vec<Opaque>,
}

/// From one block's terminator to the start of the next block that runs exactly when it does.
struct Piece {
    entry: usize,
    exit: usize,
    blocks: Vec<usize>,
    loops: usize,
}

struct Search<'a> {
    function: Value,
    blocks: IndexSet<Block>,
    cfg: Cfg,
    obstacles: Vec<Option<String>>,
    /// For each block that has any, the locals whose lifetimes start in it.
    started_locals: IndexMap<usize, Vec<Value>>,
    /// The blocks whose only obstacles are assignments, and the innermost candidate with such around the search.
    assigning: IndexSet<usize>,
    assigner: Option<usize>,
    /// The blocks of the candidates whose insides have been searched.
    finished: IndexSet<usize>,
    survey: &'a mut Survey,
}

pub fn survey(module: Module) -> Survey {
    let mut survey = Survey::default();
    for function in module.functions().into_iter().filter(|&function| is_optimised(function)) {
        let (blocks, cfg) = graph_of(function);
        if cfg.loops.is_empty() || blocks.iter().any(|block| block.terminator().is(LLVMIsAIndirectBrInst)) {
            continue;
        }
        let mut obstacles: Vec<_> = blocks.iter().map(|it| it.instructions().into_iter().find_map(obstacle)).collect();
        let only_assigns = |&block: &usize| {
            let is_known = |step| obstacle(step).is_none() || Assignment::of(step).is_some();
            obstacles[block].is_some() && blocks[block].instructions().into_iter().all(is_known)
        };
        let mut assigning: IndexSet<_> = (0..blocks.len()).filter(only_assigns).collect();
        for found in &cfg.loops {
            if found.latches.iter().any(|&latch| hedra_annotate::is_disabled_loop(blocks[latch].terminator())) {
                found.blocks.iter().for_each(|&block| obstacles[block] = Some("Hedra is turned off for it".into()));
                assigning.retain(|block| !found.blocks.contains(block));
            }
        }
        let mut started_locals = IndexMap::<_, Vec<_>>::new();
        for (index, block) in blocks.iter().enumerate() {
            let is_start = |call: &Value| call.callee().is_some_and(|it| it.name().starts_with("llvm.lifetime.start"));
            for marker in block.instructions().into_iter().filter(is_start) {
                started_locals.entry(index).or_default().push(marker.operands()[0]);
            }
        }
        let all = cfg.order.clone();
        let mut search = Search {
            function,
            blocks,
            cfg,
            obstacles,
            started_locals,
            assigning,
            assigner: None,
            finished: IndexSet::new(),
            survey: &mut survey,
        };
        let covered = search.among(&all, None);
        search.report_uncovered(&covered);
    }
    survey
}

fn is_optimised(function: Value) -> bool {
    let emitted = unsafe {
        LLVMIsDeclaration(function.0) == 0 && LLVMGetLinkage(function.0) != LLVMLinkage::LLVMAvailableExternallyLinkage
    };
    emitted
        && !"optnone optsize strictfp presplitcoroutine naked noimplicitfloat sanitize_address sanitize_thread sanitize_memory"
            .split(' ')
            .any(|name| function.has_attribute(name))
}

impl Search<'_> {
    fn piece(&self, entry: usize) -> Option<Piece> {
        self.piece_without(entry, |block| self.obstacles[block].is_some())
            .filter(|piece| self.fits_stack(&piece.blocks))
    }

    /// Whether the locals whose lifetimes start in `blocks` take little more space than the largest of them.
    fn fits_stack<'b>(&self, blocks: impl IntoIterator<Item = &'b usize>) -> bool {
        let module = Module(unsafe { LLVMGetGlobalParent(self.function.0) });
        let locals: IndexSet<_> =
            blocks.into_iter().filter_map(|block| self.started_locals.get(block)).flatten().collect();
        let sizes: Vec<_> = locals.into_iter().filter_map(|&local| size_of(local, module)?.as_int()).collect();
        sizes.iter().sum::<i64>() - sizes.iter().max().unwrap_or(&0) <= MAX_EXTRA_STACK_BYTES
    }

    /// The loop that `entry` leads to, if it holds assignments, their descriptors' stores and no other obstacle.
    fn assigning_loop(&self, entry: usize) -> Option<Piece> {
        let [header] = self.cfg.successors[entry][..] else { return None };
        self.headed_by(header).filter(|found| found.blocks.iter().any(|block| self.assigning.contains(block)))?;
        let piece =
            self.piece_without(entry, |block| self.obstacles[block].is_some() && !self.assigning.contains(&block))?;
        let blocks: IndexSet<_> = piece.blocks.iter().map(|&block| self.blocks[block]).collect();
        let assignments = blocks.iter().flat_map(|block| block.instructions()).filter_map(Assignment::of);
        assignments.flat_map(|it| it.stores).all(|store| blocks.contains(&store.block())).then_some(piece)
    }

    fn piece_without(&self, entry: usize, is_opaque: impl Fn(usize) -> bool) -> Option<Piece> {
        let exit = self.cfg.join_after(entry).filter(|_| self.blocks[entry].terminator().is(LLVMIsABranchInst))?;
        let (mut blocks, mut pending) = (IndexSet::new(), self.cfg.normal_successors(entry).collect::<Vec<_>>());
        while let Some(block) = pending.pop() {
            if block == entry || (block != exit && is_opaque(block)) {
                return None;
            }
            if block != exit && blocks.insert(block) {
                pending.extend(self.cfg.normal_successors(block));
            }
        }
        let sealed =
            |block: &usize| self.cfg.predecessors[*block].iter().all(|from| *from == entry || blocks.contains(from));
        let loops = blocks.iter().filter(|&&block| self.headed_by(block).is_some()).count();
        blocks.iter().chain([&exit]).all(sealed).then(|| Piece {
            entry,
            exit,
            blocks: blocks.iter().copied().collect(),
            loops,
        })
    }

    fn headed_by(&self, block: usize) -> Option<&hedra_cfg::Loop> {
        self.cfg.loop_of[block].map(|index| &self.cfg.loops[index]).filter(|found| found.header == block)
    }

    /// Adds the runs that start at blocks of `scope`, and returns the blocks that they cover.
    fn among(&mut self, scope: &[usize], parent: Option<usize>) -> IndexSet<usize> {
        let mut covered = IndexSet::new();
        for &entry in scope {
            if let Some(piece) = (!covered.contains(&entry)).then(|| self.assigning_loop(entry)).flatten() {
                covered.extend(self.add(&[piece], self.assigner));
            }
            let first = (!covered.contains(&entry)).then(|| self.piece(entry)).flatten();
            let Some(first) = first.filter(|piece| piece.loops > 0) else { continue };
            let (mut loops, mut run) = (first.loops, vec![first]);
            while let Some(next) =
                run.last().filter(|last| self.obstacles[last.exit].is_none()).and_then(|last| self.piece(last.exit))
            {
                loops += next.loops;
                let blocks = run.iter().chain([&next]).flat_map(|piece| piece.blocks.iter().chain([&piece.entry]));
                if loops > MOST_LOOPS_IN_A_RUN || !scope.contains(&next.entry) || !self.fits_stack(blocks) {
                    break;
                }
                run.push(next);
            }
            while run.pop_if(|last| last.loops == 0).is_some() {}
            covered.extend(self.add(&run, parent));
        }
        covered
    }

    fn add(&mut self, run: &[Piece], parent: Option<usize>) -> Vec<usize> {
        let inner = run.iter().flat_map(|piece| &piece.blocks).chain(run[1..].iter().map(|piece| &piece.entry));
        let mut blocks: Vec<_> = inner.copied().collect();
        blocks.sort_by_key(|&block| self.cfg.rank(block));
        let index = self.survey.regions.len();
        let assigns = blocks.iter().any(|block| self.assigning.contains(block));
        let dominators = || std::iter::successors(Some(run[0].entry), |&block| self.cfg.dominator(block));
        self.survey.regions.push(Region {
            function: self.function,
            entry: self.blocks[run[0].entry],
            exit: self.blocks[run[run.len() - 1].exit],
            blocks: blocks.iter().map(|&block| self.blocks[block]).collect(),
            dominators: dominators().map(|block| self.blocks[block]).collect(),
            settled: dominators()
                .filter(|block| !self.finished.contains(block))
                .map(|block| self.blocks[block])
                .collect(),
            parent,
            assigns,
            position: self.find_run_position(&blocks),
        });
        if assigns {
            let outer = self.assigner.replace(index);
            self.among(&blocks, None);
            self.assigner = outer;
        } else if run.len() == 1 {
            self.among(&blocks, Some(index));
        } else {
            for piece in run.chunks(1).filter(|piece| piece[0].loops > 0) {
                self.add(piece, Some(index));
            }
        }
        self.finished.extend(&blocks);
        blocks
    }

    fn find_run_position(&self, blocks: &[usize]) -> Option<Position> {
        let loops: Vec<_> = blocks.iter().filter_map(|&block| self.headed_by(block)).collect();
        let deepest = loops.iter().min_by_key(|found| std::cmp::Reverse(found.depth))?;
        let mut enclosing = loops.iter().filter(|found| found.blocks.contains(&deepest.header));
        let function = enclosing.find_map(|found| self.position(found)).map(|position| position.function);
        let mut positions = loops.iter().filter_map(|found| self.position(found));
        positions.find(|position| function.as_ref().is_none_or(|function| position.function == *function))
    }

    /// The branch that closes a loop is at its keyword.
    fn position(&self, found: &hedra_cfg::Loop) -> Option<Position> {
        let branches = found.latches.iter().chain([&found.header]).map(|&block| self.blocks[block].terminator());
        branches.filter_map(Value::position).min_by_key(|position| (position.line, position.column))
    }

    fn report_uncovered(&mut self, covered: &IndexSet<usize>) {
        for found in self.cfg.loops.iter().filter(|found| found.parent.is_none() && !covered.contains(&found.header)) {
            let reason = found.blocks.iter().find_map(|&block| self.obstacles[block].clone());
            let reason = reason.unwrap_or_else(|| "it has several ways out".into());
            let position = self.position(found);
            self.survey.opaque.push(Opaque { position, reason });
        }
    }
}
