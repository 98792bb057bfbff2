//! Emits an instruction for one instance, or for each lane. A value that is the same in all lanes stays scalar.

use crate::Emitter;
use crate::host::{call, errno_address};
use crate::lanes::{Lanes, is_vector};
use hedra_bridge::{Builder, Value};
use hedra_isl::{Dim, Expr};
use hedra_poly::{Access, Arith, Instruction, Operation, Predicate, Scalar, Statement, memory};

const INT: Scalar = Scalar::Int(32);

/// An access, or the function of a `poly.value` or a `poly.branch`, in terms of the generated counters.
#[derive(Clone)]
pub struct Site<'a> {
    pub array: String,
    pub subscripts: &'a [Expr],
    pub held: bool,
    /// The index in a cell, once it is computed.
    pub index: Option<Value>,
}

impl<'a> Site<'a> {
    /// The site, if any, of each instruction.
    pub fn all(statement: &Statement, outputs: &'a [Vec<Expr>]) -> Vec<Option<Self>> {
        let mut outputs = outputs.iter();
        let site = |step: &Instruction| {
            let (array, held) = match step.operation {
                Operation::Value(_) => Default::default(),
                Operation::Branch(ref execution) => (execution.name(Dim::Out).unwrap_or_default(), false),
                _ => step.access().map(|access| (access.array(), access.held))?,
            };
            Some(Self { array, subscripts: outputs.next()?, held, index: None })
        };
        statement.body.iter().map(site).collect()
    }
}

/// Returns true if `value` is an i1 or a vector of them.
fn is_boolean(value: Value) -> bool {
    value.kind().to_string().trim_end_matches('>').ends_with("i1")
}

impl Emitter<'_> {
    /// Emits one instruction of `statement`, whose [`Site::all`] has `site` for it.
    pub(crate) fn emit_instruction(
        &self,
        b: Builder,
        statement: &Statement,
        instruction: &Instruction,
        site: Option<Site>,
        operands: &[Value],
    ) -> Option<Value> {
        let Some(site) = site else { return self.compute(b, instruction, operands) };
        let prefetches = statement.order.is_none() && self.lanes.is_some() && self.blocks.is_none();
        match instruction.operation {
            Operation::Branch(_) => return None,
            Operation::Load(_) if prefetches => _ = self.prefetch_later_row(b, &site, instruction.kind),
            _ => {}
        }
        let index = instruction.index().and(operands.last().copied());
        self.access(b, &statement.name(), instruction, &Site { index, ..site }, operands)
    }

    fn access(
        &self,
        b: Builder,
        statement: &str,
        step: &Instruction,
        site: &Site,
        operands: &[Value],
    ) -> Option<Value> {
        let key = self.key(statement, site);
        let register = self.registers.get(&key).filter(|_| site.held);
        match (&step.operation, register) {
            (Operation::Value(_), _) => return Some(self.integer(b, &site.subscripts[0])),
            (Operation::Load(_), _) => {
                return register.or_else(|| Some(self.read(b, site, step.kind, operands.first().copied())));
            }
            (Operation::Store(Access { atomic: Some(operation), .. }), _) => {
                b.when(operands[1], |b| {
                    memory::update(b, operation, operands[0], self.address(b, site, step.kind), step.kind)
                });
            }
            (_, Some(old)) => {
                let lanes = self.lanes.filter(|_| is_vector(old));
                self.registers.set(key, lanes.map_or(operands[0], |lanes| lanes.spread(b, operands[0])));
            }
            (_, None) => self.write(b, site, step.kind, operands[0], operands.get(1).copied()),
        }
        None
    }

    fn compute(&self, b: Builder, step: &Instruction, operands: &[Value]) -> Option<Value> {
        let lanes = self.lanes.filter(|_| operands.iter().copied().any(is_vector));
        if let (Operation::Call { .. }, [condition, arguments @ ..]) = (&step.operation, operands)
            && is_boolean(*condition)
        {
            return Some(match lanes {
                Some(lanes) => self.call_in_lanes(b, lanes, step, Some(*condition), arguments),
                None => self.call_if(b, *condition, step, arguments),
            });
        }
        let operands: Vec<_> =
            operands.iter().map(|&operand| lanes.map_or(operand, |lanes| lanes.spread(b, operand))).collect();
        Some(match (&step.operation, lanes) {
            (Operation::Constant(value), _) => b.op("arith.constant", &[]).attr("value", *value).typed(step.kind),
            (Operation::Pure { name, predicate }, _) => {
                let op = hedra_poly::pure_op(b, name, *predicate, &operands);
                op.typed(lanes.map_or(step.kind.to_string(), |lanes| lanes.of(step.kind)))
            }
            (Operation::Call { .. }, None) => self.libm(b, step, &operands),
            // LLVM calls libm for each lane of these, unless -fveclib names a vector library.
            (Operation::Call { callee, sets_errno: false }, Some(_))
                if let Some((name @ ("exp" | "log" | "sin" | "cos" | "pow"), _)) = hedra_poly::libm::find(callee) =>
            {
                b.apply(&format!("llvm.intr.{name}"), &operands)
            }
            (Operation::Call { .. }, Some(lanes)) => self.call_in_lanes(b, lanes, step, None, &operands),
            _ => {
                const EDOM: i64 = 33;
                let failed = self.test_any_lane(b, operands[0]);
                self.report(b, failed, b.literal(EDOM, b.kind(INT)));
                return None;
            }
        })
    }

    /// Yields whether `condition` holds in any lane that runs.
    pub(crate) fn test_any_lane(&self, b: Builder, condition: Value) -> Value {
        let any = |lanes| b.op("vector.reduction", &[lanes]).parsed("kind", "#vector.kind<or>").typed("i1");
        let lanes = self.lanes.filter(|_| is_vector(condition));
        lanes.and_then(|lanes| lanes.active(b, Some(condition))).map_or(condition, any)
    }

    /// Calls libm for each lane that runs and meets `condition`. The other lanes yield zero.
    fn call_in_lanes(
        &self,
        b: Builder,
        lanes: Lanes,
        call: &Instruction,
        condition: Option<Value>,
        arguments: &[Value],
    ) -> Value {
        let mask = lanes.active(b, condition);
        lanes.gather(b, |lane| {
            let extract = |&argument: &Value| Lanes::lane(b, lanes.spread(b, argument), lane, call.kind);
            let arguments: Vec<_> = arguments.iter().map(extract).collect();
            match mask {
                Some(mask) => self.call_if(b, Lanes::lane(b, mask, lane, Scalar::BOOL), call, &arguments),
                None => self.libm(b, call, &arguments),
            }
        })
    }

    fn call_if(&self, b: Builder, condition: Value, call: &Instruction, arguments: &[Value]) -> Value {
        let ty = arguments[0].kind();
        let build_side = |b: Builder, is_taken| vec![if is_taken { self.libm(b, call, arguments) } else { b.zero(ty) }];
        b.choose(condition, &[ty], build_side).result()
    }

    fn libm(&self, b: Builder, instruction: &Instruction, arguments: &[Value]) -> Value {
        let Operation::Call { callee, sets_errno } = &instruction.operation else { unreachable!("expected a call") };
        let evaluate = || call(b, callee, arguments, Some(arguments[0].kind())).result();
        if *sets_errno && !self.is_errno_monitored { self.monitor_errno(b, evaluate) } else { evaluate() }
    }

    /// Reports the code that the ops from `build` leave in this thread's errno, if any.
    pub(crate) fn monitor_errno<T>(&self, b: Builder, build: impl FnOnce() -> T) -> T {
        let (errno, none) = (errno_address(b), b.zero(b.kind(INT)));
        memory::store(b, none, errno, INT);
        let result = build();
        let code = memory::load(b, errno, none.kind(), INT);
        self.report(b, b.compare(Predicate::Ne, code, none), code);
        result
    }

    /// Any thread may store here, but all store the same code.
    fn report(&self, b: Builder, failed: Value, code: Value) {
        let slot = self.errno.expect("a nest that can set errno has a slot for it");
        b.when(failed, |b| {
            memory::atomic(b.op("llvm.store", &[code, slot]), INT).build();
        });
    }
}
