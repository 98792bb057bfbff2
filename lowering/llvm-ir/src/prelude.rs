//! The instructions from before a region that its nest function repeats, so that raising sees how its inputs are
//! related: `n - 1` and `n > 0` to `n`, and the address that LICM has hoisted to its array.

use crate::boundary::field_offset;
use crate::filter::{intrinsic, is_hint, may_write_memory, obstacle};
use crate::objects::object_of;
use crate::regions::Region;
use hedra_llvm_api::{Block, Value};
use indexmap::{IndexMap, IndexSet};
use llvm_sys::LLVMOpcode::*;
use llvm_sys::LLVMTypeKind::{self, LLVMArrayTypeKind, LLVMIntegerTypeKind, LLVMPointerTypeKind};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;

/// The most instructions in a chain from an input to its use in the region.
const MAX_DEPTH: usize = 5;
/// The most blocks between a load and the region.
const MAX_BLOCK_DISTANCE: usize = 16;
/// A pointer that is no further than this from its base is not a separate array.
const MAX_FIELD_OFFSET: i64 = 256;

struct Prelude<'a> {
    region: &'a Region,
    /// The objects that the region reaches through several pointers.
    shared_objects: IndexSet<Value>,
    /// Whether the region takes no integer from outside, so that analysis can tell its arrays apart exactly.
    has_constant_sizes: bool,
    values: IndexSet<Value>,
}

fn is_boolean(value: Value) -> bool {
    value.kind() == unsafe { LLVMInt1TypeInContext(LLVMGetTypeContext(value.kind())) }
}

fn has_kind(ty: LLVMTypeRef, kind: LLVMTypeKind) -> bool {
    unsafe { LLVMGetTypeKind(ty) == kind }
}

fn is_pointer(value: Value) -> bool {
    has_kind(value.kind(), LLVMPointerTypeKind)
}

fn indexes_rows(address: Value) -> bool {
    has_kind(unsafe { LLVMGetGEPSourceElementType(address.0) }, LLVMArrayTypeKind)
}

/// Whether an index of `address` is `-j` or `-1 - j`.
fn has_negated_index(address: Value) -> bool {
    address.operands().into_iter().skip(1).any(|index| {
        let index = if index.is(LLVMIsASExtInst) { index.operands()[0] } else { index };
        index.is(LLVMIsABinaryOperator)
            && match index.opcode() {
                LLVMSub => index.operands()[0].as_int().is_some_and(|minuend| minuend <= 0),
                LLVMXor => index.operands()[1].as_int() == Some(-1),
                _ => false,
            }
    })
}

/// Whether `object` is declared as one array. flang declares a COMMON block as bytes.
fn is_declared_array(object: Value) -> bool {
    let ty = object.is(LLVMIsAGlobalVariable).then(|| unsafe { LLVMGlobalGetValueType(object.0) });
    let ty = ty.or_else(|| object.is(LLVMIsAAllocaInst).then(|| unsafe { LLVMGetAllocatedType(object.0) }));
    ty.filter(|&ty| has_kind(ty, LLVMArrayTypeKind))
        .is_some_and(|ty| unsafe { LLVMGetElementType(ty) != LLVMInt8TypeInContext(LLVMGetTypeContext(ty)) })
}

/// The pointer that an instruction or a constant is an offset from.
fn get_offset_base(value: Value) -> Option<Value> {
    (value.is(LLVMIsAGetElementPtrInst) || value.is_constant_offset()).then(|| value.operands()[0])
}

impl Region {
    /// Each instruction or constant expression comes after its operands.
    pub fn prelude(&self) -> IndexSet<Value> {
        let operands = self.instructions().filter(|&instruction| !is_hint(instruction)).flat_map(Value::operands);
        let used: IndexSet<_> = operands.filter(|&value| !self.defines(value)).collect();
        let phis = self.blocks.iter().flat_map(|block| block.phis());
        let initial_values = phis.flat_map(Value::operands).filter(|value| used.contains(value));
        let loads: IndexSet<_> = initial_values.filter(|&value| self.can_repeat_load(value)).collect();

        let mut pointer_counts = IndexMap::<_, usize>::new();
        let pointers: IndexSet<_> = used.iter().copied().chain(loads.iter().map(|load| load.operands()[0])).collect();
        for pointer in pointers.into_iter().filter(|&value| is_pointer(value)) {
            *pointer_counts.entry(object_of(pointer)).or_default() += 1;
        }
        let shared_objects = pointer_counts.into_iter().filter(|&(_, count)| count > 1).map(|(object, _)| object);
        let is_size = |value: &Value| has_kind(value.kind(), LLVMIntegerTypeKind) && !value.is(LLVMIsAConstant);
        let (shared_objects, has_constant_sizes) = (shared_objects.collect(), !used.iter().any(is_size));
        let mut prelude = Prelude { region: self, shared_objects, has_constant_sizes, values: IndexSet::new() };
        for &load in &loads {
            prelude.add(load.operands()[0], MAX_DEPTH);
        }
        prelude.values.extend(loads);
        used.into_iter().for_each(|value| prelude.add(value, MAX_DEPTH));

        let mut ordered = IndexSet::new();
        prelude.values.iter().for_each(|&value| prelude.append_in_order(value, &mut ordered));
        ordered
    }

    /// Whether `value` is a load that would give the same result at the start of the region. GVN puts such a load
    /// before a loop, for the first iteration.
    fn can_repeat_load(&self, value: Value) -> bool {
        if !value.is(LLVMIsALoadInst) || !self.settled.contains(&value.block()) || obstacle(value).is_some() {
            return false;
        }
        let (mut between, mut visited_count) = (IndexSet::from([self.entry]), 0);
        while let Some(&block) = between.get_index(visited_count) {
            let mut later = block.instructions().into_iter().rev().take_while(|&instruction| instruction != value);
            if visited_count == MAX_BLOCK_DISTANCE || later.any(may_write_memory) {
                return false;
            } else if block != value.block() {
                let branches = block.as_value().users().into_iter().filter(|user| user.is(LLVMIsAInstruction));
                between.extend(branches.map(Value::block).collect::<Vec<Block>>());
            }
            visited_count += 1;
        }
        true
    }
}

impl Prelude<'_> {
    fn add(&mut self, value: Value, depth: usize) {
        let is_available = value.is_constant_offset()
            || (value.is(LLVMIsAInstruction)
                && self.region.settled.contains(&value.block())
                && obstacle(value).is_none());
        if depth > 0 && is_available && self.is_worth_repeating(value) {
            value.operands().into_iter().for_each(|operand| self.add(operand, depth - 1));
            self.values.insert(value);
        }
    }

    fn is_worth_repeating(&self, value: Value) -> bool {
        if get_offset_base(value).is_some() {
            return self.is_swapped_field(value) || self.is_inside_shared_array(value);
        }
        let operands = value.operands();
        let has_constant = || operands[1].is(LLVMIsAConstantInt);
        match value.opcode() {
            LLVMSExt | LLVMZExt => !is_boolean(operands[0]),
            LLVMAdd | LLVMShl if has_constant() => true,
            LLVMAdd | LLVMSub => {
                (unsafe { LLVMGetNSW(value.0) } != 0) && operands.iter().any(|&operand| self.is_size(operand, value))
            }
            LLVMMul => true,
            LLVMICmp => !is_pointer(operands[0]) && has_constant() && self.is_size(operands[0], value),
            LLVMAnd | LLVMOr | LLVMSelect => is_boolean(value) && operands.iter().all(|&it| self.is_size_test(it)),
            LLVMCall => intrinsic(value).is_some_and(|name| name == "smax" || name == "umax") && has_constant(),
            _ => false,
        }
    }

    fn is_size_test(&self, value: Value) -> bool {
        value.is(LLVMIsAConstantInt) || (value.is(LLVMIsAInstruction) && self.is_worth_repeating(value))
    }

    /// Whether the region uses `value` or arithmetic on it, other than through `user`. Any other value may be too large
    /// for a parameter.
    fn is_size(&self, value: Value, user: Value) -> bool {
        fn reaches_region(region: &Region, user: Value, depth: usize) -> bool {
            let is_arithmetic = user.is(LLVMIsACastInst) || user.is(LLVMIsABinaryOperator) || intrinsic(user).is_some();
            region.defines(user)
                || (depth > 0
                    && is_arithmetic
                    && user.users().into_iter().any(|it| reaches_region(region, it, depth - 1)))
        }
        !value.is(LLVMIsAConstant)
            && value.users().into_iter().any(|it| it != user && reaches_region(self.region, it, 2))
    }

    /// Whether `address` is a field that the region overwrites with another, as a swap does.
    fn is_swapped_field(&self, address: Value) -> bool {
        let is_move = |user: &Value| {
            user.is(LLVMIsAStoreInst) && self.region.defines(*user) && user.operands()[0].is(LLVMIsALoadInst)
        };
        field_offset(address).is_some() && address.users().iter().any(is_move)
    }

    /// Whether `address` is an element or a row of an array that the region also reaches another way. As separate
    /// inputs they would overlap, and the guard would always fail. A program that carves several arrays out of one
    /// block uses a large constant, a size or a product of sizes as the offset, and those stay separate.
    fn is_inside_shared_array(&self, address: Value) -> bool {
        fn varies(value: Value, depth: usize) -> bool {
            value.is(LLVMIsAPHINode)
                || (depth > 0
                    && (value.is(LLVMIsACastInst) || value.is(LLVMIsABinaryOperator))
                    && value.operands().into_iter().any(|operand| varies(operand, depth - 1)))
        }
        let indices = address.operands().split_off(1);
        let is_near = |index: &Value| index.as_int().is_some_and(|offset| offset <= MAX_FIELD_OFFSET);
        let is_constant = indices.iter().all(|index| index.is(LLVMIsAConstantInt));
        // LICM hoists a whole address, the index of an inner dimension, or the `n` of `a[n - 1 - j]`.
        let is_hoisted_from = |user: &Value| {
            let is_access = user.is(LLVMIsALoadInst) || user.is(LLVMIsAStoreInst);
            let continues_subscript = || (indexes_rows(*user) && !is_constant) || has_negated_index(*user);
            self.region.defines(*user) && (is_access || (user.is(LLVMIsAGetElementPtrInst) && continues_subscript()))
        };
        self.shared_objects.contains(&object_of(address))
            && (indexes_rows(address)
                || indices.iter().all(is_near)
                || (is_constant && (self.has_constant_sizes || is_declared_array(object_of(address))))
                || indices.iter().any(|&index| varies(index, 4))
                || address.users().iter().any(is_hoisted_from))
    }

    /// An operand that was too deep on one path may have been added on another.
    fn append_in_order(&self, value: Value, ordered: &mut IndexSet<Value>) {
        if self.values.contains(&value) && !ordered.contains(&value) {
            value.operands().into_iter().for_each(|operand| self.append_in_order(operand, ordered));
            ordered.insert(value);
        }
    }
}
