//! What each op of the llvm dialect computes.

use crate::Raised;
use crate::nest::{Nest, NodeId, scalar_of};
use hedra_bridge::Op;
use hedra_poly::libm::{self, Errno};
use hedra_poly::{Machine, Scalar};

/// The llvm ops that have a twin in arith or math.
const TWINS: &str = "add:arith.addi sub:arith.subi mul:arith.muli sdiv:arith.divsi udiv:arith.divui srem:arith.remsi \
    urem:arith.remui shl:arith.shli lshr:arith.shrui ashr:arith.shrsi and:arith.andi or:arith.ori xor:arith.xori \
    fadd:arith.addf fsub:arith.subf fmul:arith.mulf fdiv:arith.divf fneg:arith.negf trunc:arith.trunci \
    zext:arith.extui sext:arith.extsi fptrunc:arith.truncf fpext:arith.extf sitofp:arith.sitofp uitofp:arith.uitofp \
    fptosi:arith.fptosi fptoui:arith.fptoui bitcast:arith.bitcast icmp:arith.cmpi fcmp:arith.cmpf \
    intr.smin:arith.minsi intr.smax:arith.maxsi intr.umin:arith.minui intr.umax:arith.maxui \
    intr.minimum:arith.minimumf intr.maximum:arith.maximumf intr.minnum:arith.minnumf intr.maxnum:arith.maxnumf \
    intr.fma:math.fma intr.sqrt:math.sqrt intr.fabs:math.absf intr.copysign:math.copysign intr.floor:math.floor \
    intr.ceil:math.ceil intr.trunc:math.trunc intr.round:math.round intr.roundeven:math.roundeven \
    intr.abs:math.absi intr.ctpop:math.ctpop intr.ctlz:math.ctlz intr.cttz:math.cttz";

/// Whether an op promises no signed wrap.
pub fn is_exact(op: Op) -> bool {
    const NO_SIGNED_WRAP: i64 = 1;
    let flags = op.property("overflowFlags");
    flags.is_some_and(|flags| {
        flags.as_int().map_or(flags.to_string().contains("nsw"), |bits| bits & NO_SIGNED_WRAP != 0)
    })
}

/// The bytes that one step of a GEP's only index moves, and the index if it is a constant.
pub fn gep_parts(op: Op) -> Option<(i64, Option<i64>)> {
    let element = op.attr("elem_type")?.as_type()?;
    let (count, element) = element.as_llvm_array().unwrap_or((1, element));
    let size = count * Scalar::of(element)?.bytes();
    let [index] = op.attr("rawConstantIndices")?.as_i32s()?[..] else { return None };
    Some((size, (op.operands().len() == 1).then_some(index.into())))
}

/// For `a > b ? a : b` and the like, where the flags rule out NaNs and the signs of zeros: the op that it amounts to.
fn extremum(select: Op) -> Option<&'static str> {
    let test = select.operand(0).defining_op().filter(|test| test.is("llvm.fcmp"))?;
    let flags = test.attr("fastmathFlags")?.to_string();
    (flags.contains("<fast>") || (flags.contains("nnan") && flags.contains("nsz"))).then_some(())?;
    // The ordered predicates, and then the unordered.
    let is_greater = match test.int("predicate")? {
        2 | 3 | 9 | 10 => true,
        4 | 5 | 11 | 12 => false,
        _ => return None,
    };
    let (sides, chosen) = (test.operands(), [select.operand(1), select.operand(2)]);
    let takes_first =
        [true, false].into_iter().find(|&first| sides == if first { chosen } else { [chosen[1], chosen[0]] })?;
    Some(if is_greater == takes_first { "arith.maxnumf" } else { "arith.minnumf" })
}

impl Nest {
    /// The node for an op that is not a terminator; `None` if it has no result.
    pub fn llvm_op(&mut self, op: Op, operands: &[NodeId], machine: &Machine) -> Raised<Option<NodeId>> {
        if let Some(node) = self.labelled_op(op, operands) {
            return Ok(node);
        }
        let full_name = op.name();
        let name = full_name.strip_prefix("llvm.").unwrap_or_default();
        if let Some(result) = self.temporary_op(op, name, operands)? {
            return Ok(result);
        } else if crate::allocatables::assigned_rank(op).is_some() {
            return self.assign_allocatable(operands).map(|()| None);
        } else if name == "store" {
            return self.store(operands[0], operands[1]).map(|()| None);
        } else if let Some(kind @ ("set" | "cpy" | "move")) = name.strip_prefix("intr.mem")
            && op.int("isVolatile") == Some(0)
        {
            return self.block_operation(kind, [operands[0], operands[1], operands[2]]).map(|()| None);
        }
        let Some((scalar, is_pointer)) = op.results().pop().and_then(scalar_of) else {
            return self.unsupported(format_args!("'{full_name}'"));
        };
        let predicate = hedra_poly::predicate_of(op);
        let node = match name {
            "mlir.constant" if let Some(value) = op.attr("value") => self.constant(value, scalar),
            "mlir.undef" | "mlir.poison" | "mlir.zero" => self.number(0.0, scalar),
            "freeze" | "ptrtoint" | "inttoptr" => self.resize(operands[0], scalar, false),
            "load" => self.load(operands[0], scalar, is_pointer)?,
            "getelementptr" if let Some((size, constant)) = gep_parts(op) => {
                let index = constant.map_or_else(|| operands[1], |index| self.int(index, Scalar::I64));
                let size = self.int(size, Scalar::I64);
                self.offset(operands[0], index, size)
            }
            "sub" if let Some(length) = self.swapped_length(operands[0], operands[1]) => length,
            // Equal magnitudes have the same bits, so their order cannot matter.
            "intr.maxnum" | "intr.minnum"
                if op.operands().iter().filter_map(|side| side.defining_op()).any(|side| side.is("llvm.intr.fabs")) =>
            {
                self.op(
                    &format!("arith.{}f", &name["intr.".len()..]),
                    Some(hedra_poly::ANY_ORDER),
                    operands,
                    scalar,
                    false,
                )
            }
            "select" if let Some(name) = extremum(op) => {
                self.op(name, Some(hedra_poly::ANY_ORDER), &operands[1..], scalar, false)
            }
            "select" => self.choice(operands[0], operands[1], operands[2]),
            "or" if op.has("isDisjoint") => self.exact("arith.addi", operands[0], operands[1]),
            "zext" if op.has("nonNeg") => self.resize(operands[0], scalar, false),
            "intr.usub.sat" => {
                let larger = self.binary("arith.maxui", operands[0], operands[1]);
                self.binary("arith.subi", larger, operands[1])
            }
            "intr.uadd.sat" => {
                let ones = self.int(-1, scalar);
                let room = self.binary("arith.xori", operands[1], ones);
                let kept = self.binary("arith.minui", operands[0], room);
                self.binary("arith.addi", kept, operands[1])
            }
            "intr.fmuladd" if machine.has_fma && predicate.is_none() => {
                self.op("math.fma", None, operands, scalar, false)
            }
            "intr.fmuladd" => {
                let product = self.op("arith.mulf", predicate, &operands[..2], scalar, false);
                self.op("arith.addf", predicate, &[product, operands[2]], scalar, false)
            }
            "call"
                if let Some(callee) = op.text("callee")
                    && let Some((_, errno)) = libm::find(&callee)
                    && scalar.is_float() =>
            {
                let pure = op.attr("memory_effects").is_some_and(|effects| !effects.to_string().contains("write"));
                self.call(&callee, if pure { Errno::Never } else { errno }, operands)
            }
            _ if let Some(twin) = TWINS.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix(':')) => {
                self.op(twin, predicate, operands, scalar, is_exact(op))
            }
            _ if let Some(node) =
                name.strip_prefix("intr.").and_then(|function| self.math_call(function, operands)) =>
            {
                node
            }
            _ => return self.unsupported(format_args!("'{full_name}'")),
        };
        Ok(Some(self.mark_pointer(node, is_pointer)))
    }

    /// A libm function, by its name for doubles, where errno does not matter.
    pub fn math_call(&mut self, function: &str, arguments: &[NodeId]) -> Option<NodeId> {
        let (name, _) = libm::find(function)?;
        let suffix = if self.nodes[*arguments.first()?].scalar == Scalar::F32 { "f" } else { "" };
        Some(self.call(&format!("{name}{suffix}"), Errno::Never, arguments))
    }

    /// A select in the program. An affine condition is made explicit, so that the domain can be split on it.
    pub fn choice(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        let on_counters = self.nodes[a].scalar != Scalar::BOOL && self.is_counted(condition);
        let condition =
            on_counters.then(|| self.condition(condition)).flatten().map_or(condition, |set| self.indicator(&set));
        self.select(condition, a, b)
    }
}
