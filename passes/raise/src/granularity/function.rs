//! A nest function with LLVM's names, and which of its values can be computed anew from the loop counters.

use hedra_bridge::{Block, Op, Value};
use hedra_cfg::Cfg;
use indexmap::{IndexMap, IndexSet};

/// What scalar evolution sees through, and what it sees through if the last operand is a constant.
const COUNTING: &str = "add sub mul getelementptr sext zext trunc ptrtoint intr.smin intr.smax intr.umin intr.umax";
const BY_A_CONSTANT: &str = "shl lshr udiv urem sdiv srem and";

pub struct Function {
    pub blocks: IndexSet<Block>,
    pub cfg: Cfg,
    /// What each input was made from, as `n+-1`, or `a+?` for an address.
    pub origins: Vec<String>,
    pub block_names: Vec<String>,
    pub names: IndexMap<Value, String>,
    /// Constants, and functions of counters and integer arguments.
    pub counted: IndexSet<Value>,
    /// Conditions on those.
    pub affine: IndexSet<Value>,
}

pub fn is_constant(value: Value) -> bool {
    value.defining_op().is_some_and(|op| op.name().starts_with("llvm.mlir."))
}

fn is_among(op: Op, names: &str) -> bool {
    op.name().strip_prefix("llvm.").is_some_and(|name| names.split(' ').any(|known| known == name))
}

impl Function {
    /// `None` if the function has no names, or no shape that could be raised.
    pub fn of(nest: Op) -> Option<Self> {
        let blocks: IndexSet<_> = nest.blocks(0).into_iter().collect();
        let lasts: Vec<_> = blocks.iter().map(|block| block.terminator()).collect::<Option<_>>()?;
        let successors = |last: &Op| last.successors().iter().filter_map(|next| blocks.get_index_of(next)).collect();
        let cfg = Cfg::new(lasts.iter().map(successors).collect(), |block| lasts[block].is("llvm.unreachable"));

        let (labels, mut block_names) = (nest.text(super::LABELS)?, Vec::new());
        let mut labels = labels.split(' ').map(String::from);
        let origins: Vec<_> = labels.by_ref().take(nest.attr("hedra.names")?.elements().len()).collect();
        let inputs = origins.iter().map(|origin| origin.trim_end_matches("+0").to_string());
        let mut names: IndexMap<_, _> = blocks[0].arguments().into_iter().zip(inputs).collect();
        for (index, block) in blocks.iter().enumerate() {
            block_names.push(labels.next().unwrap_or_default());
            let phis = block.arguments().into_iter().filter(|_| index > 0).map(Some);
            let results = block.ops().into_iter().map(|op| op.results().pop());
            let values = phis.chain(results.filter(|result| !result.is_some_and(is_constant)));
            names.extend(values.zip(&mut labels).filter_map(|(value, name)| Some((value?, name))));
        }
        let (counted, affine) = Default::default();
        let mut function = Self { blocks, cfg, origins, block_names, names, counted, affine };
        function.cfg.is_reducible.then(|| {
            function.classify();
            function
        })
    }

    /// As Polly would name the region: from the branch that guards the loops, or else from the first loop.
    pub fn region_name(&self) -> String {
        let order = self.order(None);
        let opens = |&&block: &&usize| {
            !self.block_names[block].is_empty()
                && (self.cfg.loop_of[block].is_some() || self.cfg.successors[block].len() > 1)
        };
        let [first, last] =
            [order.iter().find(opens), order.last()].map(|block| &self.block_names[*block.unwrap_or(&0)]);
        format!("%{first}---%{last}")
    }

    /// The blocks of a loop, or all, with those of each inner loop together.
    pub fn order(&self, level: Option<usize>) -> Vec<usize> {
        let starting_at = |&block: &usize| match self.cfg.loop_of[block] {
            _ if self.cfg.is_error[block] => Vec::new(),
            own if own == level => vec![block],
            Some(inner) if self.cfg.loops[inner].header == block && self.cfg.loops[inner].parent == level => {
                self.order(Some(inner))
            }
            _ => Vec::new(),
        };
        self.cfg.order.iter().flat_map(starting_at).collect()
    }

    pub fn last(&self, block: usize) -> Op {
        self.blocks[block].terminator().expect("a block has a terminator")
    }

    pub fn phis(&self, block: usize) -> Vec<Value> {
        if block == 0 { Vec::new() } else { self.blocks[block].arguments() }
    }

    /// The blocks that lead to `block`, each with its value for the phi at `position`.
    pub fn incoming(&self, block: usize, position: usize) -> Vec<(usize, Value)> {
        let passed = |&from: &usize| {
            let (last, targets) = (self.last(from), &self.cfg.successors[from]);
            let before: usize = targets.iter().take_while(|&&to| to != block).map(|&to| self.phis(to).len()).sum();
            (from, last.operand(usize::from(last.is("llvm.cond_br")) + before + position))
        };
        self.cfg.predecessors[block].iter().map(passed).collect()
    }

    fn classify(&mut self) {
        let is_integer = |value: &Value| !value.kind().to_string().starts_with('f');
        self.counted = self.blocks[0].arguments().into_iter().filter(is_integer).collect();
        for block in self.order(None) {
            for (position, phi) in self.phis(block).into_iter().enumerate().filter(|(_, phi)| is_integer(phi)) {
                let incoming = self.incoming(block, position);
                let (back, ahead): (Vec<_>, Vec<_>) =
                    incoming.iter().partition(|(from, _)| self.cfg.dominates(block, *from));
                if matches!(ahead[..], [(_, start)] if self.counted.contains(&start))
                    && back.iter().all(|&(_, next)| self.steps_from(phi, next))
                {
                    self.counted.insert(phi);
                }
            }
            for op in self.blocks[block].ops() {
                let (Some(result), operands) = (op.results().pop(), op.operands()) else { continue };
                let counts = is_among(op, COUNTING)
                    || op.has("isDisjoint")
                    || (is_among(op, BY_A_CONSTANT) && is_constant(operands[1]));
                let known = |value: &Value| self.counted.contains(value);
                if is_constant(result) || (counts && operands.iter().all(known)) {
                    self.counted.insert(result);
                } else if is_among(op, "icmp and or xor select")
                    && result.kind().to_string() == "i1"
                    && operands.iter().all(|value| known(value) || self.affine.contains(value))
                {
                    self.affine.insert(result);
                }
            }
        }
    }

    /// Whether `next` is `phi` plus what was known before its loop.
    fn steps_from(&self, phi: Value, next: Value) -> bool {
        let step = |op: Op| {
            let unknown: Vec<_> = op.operands().into_iter().filter(|value| !self.counted.contains(value)).collect();
            is_among(op, "add sub getelementptr") && matches!(unknown[..], [rest] if self.steps_from(phi, rest))
        };
        next == phi || next.defining_op().is_some_and(step)
    }

    /// Whether a value needs no scalar to reach another statement.
    pub fn is_recomputed(&self, value: Value) -> bool {
        self.counted.contains(&value) || self.affine.contains(&value)
    }
}
