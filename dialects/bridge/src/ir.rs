//! Handles to operations, blocks, values and locations.

use crate::sys::{collect, hedraEmit, hedraProperties, string, string_ref};
use crate::{Attr, Type};
use melior::ir::{BlockLike, BlockRef, OperationRef, RegionLike, ValueLike, operation::OperationLike};
use mlir_sys::*;
use std::fmt;
use std::hash::{Hash, Hasher};

macro_rules! handle {
    ($name:ident, $inner:ty, $raw:ty) => {
        #[derive(Clone, Copy)]
        pub struct $name($inner);

        impl $name {
            pub(crate) fn new(raw: $raw) -> Self {
                Self(unsafe { <$inner>::from_raw(raw) })
            }
            pub(crate) fn raw(self) -> $raw {
                self.0.to_raw()
            }
        }
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.raw().ptr == other.raw().ptr
            }
        }
        impl Eq for $name {}
        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.raw().ptr.hash(state)
            }
        }
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    };
}

handle!(Op, OperationRef<'static, 'static>, MlirOperation);
handle!(Block, BlockRef<'static, 'static>, MlirBlock);
handle!(Value, melior::ir::Value<'static, 'static>, MlirValue);
handle!(Location, melior::ir::Location<'static>, MlirLocation);

impl Op {
    pub(crate) fn from_nullable(raw: MlirOperation) -> Option<Self> {
        (!raw.ptr.is_null()).then(|| Self::new(raw))
    }

    pub fn name(self) -> String {
        unsafe { string(mlirIdentifierStr(mlirOperationGetName(self.raw()))) }
    }

    pub fn is(self, name: &str) -> bool {
        let identifier = unsafe { mlirIdentifierStr(mlirOperationGetName(self.raw())) };
        unsafe { mlirStringRefEqual(identifier, string_ref(name)) }
    }

    pub fn location(self) -> Location {
        Location(self.0.location())
    }

    pub fn set_location(self, location: Location) {
        unsafe { mlirOperationSetLocation(self.raw(), location.raw()) }
    }

    pub fn operands(self) -> Vec<Value> {
        self.0.operands().map(|operand| Value::new(operand.to_raw())).collect()
    }

    pub fn operand(self, index: usize) -> Value {
        self.operands()[index]
    }

    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.0.operand_count());
        unsafe { mlirOperationSetOperand(self.raw(), index as isize, value.raw()) }
    }

    pub fn results(self) -> Vec<Value> {
        self.0.results().map(|result| Value(result.into())).collect()
    }

    pub fn result(self) -> Value {
        self.results()[0]
    }

    pub fn successors(self) -> Vec<Block> {
        self.0.successors().map(Block).collect()
    }

    /// The blocks of one region.
    pub fn blocks(self, region: usize) -> Vec<Block> {
        let first = self.0.region(region).ok().and_then(|region| region.first_block());
        std::iter::successors(first, |block| block.next_in_region()).map(Block).collect()
    }

    /// The first block of the first region.
    pub fn body(self) -> Block {
        self.blocks(0)[0]
    }

    /// Adds a block at the end of a region.
    pub fn add_block(self, region: usize, arguments: &[Type]) -> Block {
        assert!(region < self.0.region_count());
        let block = Block::detached(arguments, self.location());
        unsafe { mlirRegionAppendOwnedBlock(mlirOperationGetRegion(self.raw(), region as isize), block.raw()) };
        block
    }

    /// Moves the blocks of `source`'s first region into this op's, whose own blocks are erased.
    pub fn take_body(self, source: Op) {
        assert!(self.0.region_count() > 0 && source.0.region_count() > 0);
        unsafe { mlirRegionTakeBody(mlirOperationGetRegion(self.raw(), 0), mlirOperationGetRegion(source.raw(), 0)) }
    }

    pub fn block(self) -> Option<Block> {
        self.0.block().map(Block)
    }

    pub fn parent(self) -> Option<Op> {
        self.0.parent_operation().map(Op)
    }

    /// The enclosing ops, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Op> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    pub fn next(self) -> Option<Op> {
        self.0.next_in_block().map(Op)
    }

    /// This op and all inside it, in the order of the text.
    pub fn walk(self) -> Vec<Op> {
        fn visit(op: Op, found: &mut Vec<Op>) {
            found.push(op);
            let blocks = (0..op.0.region_count()).flat_map(|region| op.blocks(region));
            blocks.flat_map(Block::iter).for_each(|inner| visit(inner, found));
        }
        let mut found = Vec::new();
        visit(self, &mut found);
        found
    }

    pub fn find(self, name: &str) -> Vec<Op> {
        self.walk().into_iter().filter(|op| op.is(name)).collect()
    }

    pub fn attr(self, name: &str) -> Option<Attr> {
        Attr::new(unsafe { mlirOperationGetAttributeByName(self.raw(), string_ref(name)) })
    }

    /// Like [`Op::attr`], but also sees properties that are not stored as attributes.
    pub fn property(self, name: &str) -> Option<Attr> {
        Attr::new(unsafe { hedraProperties(self.raw()) })?.get(name)
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.attr(name)?.as_text()
    }

    pub fn int(self, name: &str) -> Option<i64> {
        self.attr(name)?.as_int()
    }

    pub fn has(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    pub fn set_attr(self, name: &str, attribute: Attr) {
        unsafe { mlirOperationSetAttributeByName(self.raw(), string_ref(name), attribute.raw()) }
    }

    pub fn remove_attr(self, name: &str) {
        unsafe { mlirOperationRemoveAttributeByName(self.raw(), string_ref(name)) };
    }

    /// Erases the op, whose results must be unused.
    pub fn erase(self) {
        assert!(self.results().iter().all(|result| result.users().is_empty()), "erasing a used op");
        unsafe { mlirOperationDestroy(self.raw()) }
    }

    pub fn replace_with(self, values: &[Value]) {
        self.results().into_iter().zip(values).for_each(|(old, &new)| old.replace_uses_with(new));
        self.erase();
    }

    pub fn to_bytecode(self) -> Vec<u8> {
        collect(|callback, buffer| unsafe { mlirOperationWriteBytecode(self.raw(), callback, buffer) }).1
    }

    pub fn error(self, message: impl fmt::Display) -> anyhow::Error {
        self.location().error(message)
    }
}

impl Block {
    pub(crate) fn detached(arguments: &[Type], location: Location) -> Self {
        let types: Vec<_> = arguments.iter().map(|kind| kind.raw()).collect();
        let locations = vec![location.raw(); types.len()];
        Self::new(unsafe { mlirBlockCreate(types.len() as isize, types.as_ptr(), locations.as_ptr()) })
    }

    pub fn ops(self) -> Vec<Op> {
        self.iter().collect()
    }

    /// The ops, found one by one. The current one must not be erased or moved.
    pub fn iter(self) -> impl Iterator<Item = Op> {
        std::iter::successors(self.0.first_operation().map(Op), |op| op.next())
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..self.0.argument_count()).filter_map(|i| self.0.argument(i).ok()).map(|a| Value(a.into())).collect()
    }

    pub fn argument(self, index: usize) -> Value {
        self.arguments()[index]
    }

    pub fn add_argument(self, kind: Type, location: Location) -> Value {
        Value::new(unsafe { mlirBlockAddArgument(self.raw(), kind.raw(), location.raw()) })
    }

    /// Erases an argument, which must be unused.
    pub fn erase_argument(self, index: usize) {
        assert!(self.argument(index).users().is_empty(), "erasing a used argument");
        unsafe { mlirBlockEraseArgument(self.raw(), index as u32) }
    }

    pub fn terminator(self) -> Option<Op> {
        self.0.terminator().map(Op)
    }

    pub fn parent(self) -> Option<Op> {
        self.0.parent_operation().map(Op)
    }
}

impl Value {
    pub fn kind(self) -> Type {
        Type::new(unsafe { mlirValueGetType(self.raw()) })
    }

    pub fn defining_op(self) -> Option<Op> {
        self.0.is_operation_result().then(|| Op::new(unsafe { mlirOpResultGetOwner(self.raw()) }))
    }

    /// The op whose region holds this value's definition.
    pub fn scope(self) -> Option<Op> {
        match self.defining_op() {
            Some(op) => op.parent(),
            None => Block::new(unsafe { mlirBlockArgumentGetOwner(self.raw()) }).parent(),
        }
    }

    pub fn users(self) -> Vec<Op> {
        let mut users = Vec::new();
        unsafe {
            let mut operand = mlirValueGetFirstUse(self.raw());
            while !mlirOpOperandIsNull(operand) {
                users.push(Op::new(mlirOpOperandGetOwner(operand)));
                operand = mlirOpOperandGetNextUse(operand);
            }
        }
        users
    }

    pub fn replace_uses_with(self, other: Value) {
        unsafe { mlirValueReplaceAllUsesOfWith(self.raw(), other.raw()) }
    }
}

impl Location {
    /// The first file and line in this location, with nothing around it.
    pub fn plain(self) -> Location {
        let inner = self.0;
        if inner.is_fused() && inner.fused_num_locations() > 0 {
            let parts: Vec<_> =
                (0..inner.fused_num_locations()).map(|i| Location(inner.fused_location(i)).plain()).collect();
            *parts.iter().find(|part| part.file_and_line().is_some()).unwrap_or(&parts[0])
        } else if inner.is_name() {
            Location(inner.name_child_location()).plain()
        } else if inner.is_call_site() {
            Location(inner.call_site_callee()).plain()
        } else {
            self
        }
    }

    pub fn file_and_line(self) -> Option<(String, usize)> {
        self.0.is_file_line_col_range().then(|| {
            let file = unsafe { string(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.raw()))) };
            (file, self.0.file_line_col_range_start_line())
        })
    }

    pub fn remark(self, message: impl fmt::Display) {
        unsafe { hedraEmit(self.plain().raw(), false, string_ref(&message.to_string())) }
    }

    pub fn error(self, message: impl fmt::Display) -> anyhow::Error {
        Located { location: self.raw().ptr as usize, message: message.to_string() }.into()
    }
}

/// An error that is reported at a place in the IR or the source.
#[derive(Debug)]
pub struct Located {
    location: usize,
    message: String,
}

impl Located {
    /// Reports `error` at its own location if it has one, and at `fallback` otherwise.
    pub(crate) fn report(error: &anyhow::Error, fallback: Location) {
        let own = error.downcast_ref::<Located>().map(|located| MlirLocation { ptr: located.location as _ });
        unsafe { hedraEmit(own.unwrap_or(fallback.raw()), true, string_ref(&format!("{error:#}"))) }
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Located {}
