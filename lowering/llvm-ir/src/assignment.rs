//! Fortran's assignment to a whole allocatable, which flang leaves to its runtime as it may have to reallocate.

use crate::boundary::field_offset;
use hedra_llvm_api::Value;
use indexmap::IndexMap;
use llvm_sys::core::*;

/// The offsets of a descriptor's fields. Each dimension has a lower bound, an extent and a stride in bytes.
const ELEMENT_BYTES: i64 = 8;
const RANK: i64 = 20;
const TYPE: i64 = 21;
const DIMENSIONS: i64 = 24;
/// The codes of the integers of up to 64 bits, of floats and of doubles.
const PLAIN_TYPES: [i64; 6] = [7, 8, 9, 10, 27, 28];

pub struct Assignment {
    pub rank: i64,
    /// What fills the source's descriptor, which nothing but the call reads.
    pub stores: Vec<Value>,
    /// What [`hedra_poly::libm::ASSIGN`] takes.
    pub arguments: Vec<Value>,
}

impl Assignment {
    pub fn of(call: Value) -> Option<Self> {
        call.callee().filter(|callee| call.is(LLVMIsACallInst) && callee.name() == "_FortranAAssign")?;
        let [target, source, ..] = call.operands()[..] else { return None };
        (source.is(LLVMIsAAllocaInst) && target != source).then_some(())?;
        // Unswitching makes copies of the call that share the descriptor. Each then has its stores just before it.
        let is_assignment = |user: &Value| user.callee() == call.callee() && user.operands()[0] != source;
        let (calls, users): (Vec<_>, Vec<_>) = source.users().into_iter().partition(is_assignment);
        let earlier = call.block().instructions().into_iter().rev().skip_while(|&it| it != call).skip(1);
        let earlier: Vec<_> = earlier.take_while(|instruction| !calls.contains(instruction)).collect();
        let mut stores = IndexMap::new();
        for user in users {
            let is_field = user.is(LLVMIsAGetElementPtrInst);
            let (offset, address) = if is_field { (field_offset(user)?, user) } else { (0, source) };
            for store in if is_field { user.users() } else { vec![user] } {
                (store.is(LLVMIsAStoreInst) && store.operands()[0] != address).then_some(())?;
                let is_own = calls.len() == 1 || earlier.contains(&store);
                (!is_own || stores.insert(offset, store).is_none()).then_some(())?;
            }
        }
        let field = |offset: i64| Some(stores.get(&offset)?.operands()[0]);
        let constant = |offset| {
            field(offset).filter(|it| it.is(LLVMIsAConstantInt)).map(|it| unsafe { LLVMConstIntGetSExtValue(it.0) })
        };
        let rank = constant(RANK).filter(|&rank| rank > 0)?;
        (PLAIN_TYPES.contains(&constant(TYPE)?) && constant(ELEMENT_BYTES).is_some()).then_some(())?;
        let dimensions = (0..3 * rank).map(|at| DIMENSIONS + 8 * at);
        let fields = [0, ELEMENT_BYTES].into_iter().chain(dimensions).map(field);
        let arguments = std::iter::once(Some(target)).chain(fields).collect::<Option<_>>()?;
        Some(Self { rank, stores: stores.into_values().collect(), arguments })
    }

    /// Whether `address` is a constant offset from the target's descriptor.
    pub fn has_field(&self, address: Value) -> bool {
        address.is_constant_offset() && address.operands()[0] == self.arguments[0]
    }
}
