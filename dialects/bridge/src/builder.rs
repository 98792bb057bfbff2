//! Builds ops at an insertion point.

use crate::sys::string_ref;
use crate::{Attr, Block, Location, Op, Type, Value};
use mlir_sys::*;
use std::fmt::Display;

/// An insertion point and the location that new ops get.
#[derive(Clone, Copy)]
pub struct Builder {
    block: Block,
    before: Option<Op>,
    pub location: Location,
}

/// An op that is being described.
#[must_use]
pub struct Spec {
    builder: Builder,
    name: String,
    operands: Vec<Value>,
    results: Vec<Type>,
    attributes: Vec<(String, Attr)>,
    regions: Vec<Option<Vec<Type>>>,
}

impl Builder {
    pub fn before(op: Op) -> Self {
        Self { block: op.block().expect("the op is in a block"), before: Some(op), location: op.location().plain() }
    }

    pub fn after(op: Op) -> Self {
        Self { before: op.next(), ..Self::before(op) }
    }

    pub fn at_end(block: Block, location: Location) -> Self {
        Self { block, before: None, location }
    }

    /// Inserts at the end of `block`, but before its terminator, with the same location.
    pub fn inside(self, block: Block) -> Self {
        Self { block, before: block.terminator(), ..self }
    }

    pub fn at_start(self, block: Block) -> Self {
        Self { block, before: block.iter().next(), ..self }
    }

    pub fn at(self, location: Location) -> Self {
        Self { location, ..self }
    }

    /// The op whose region is being filled.
    pub fn parent(self) -> Op {
        self.block.parent().expect("the block is in an op")
    }

    fn context(self) -> MlirContext {
        unsafe { mlirLocationGetContext(self.location.raw()) }
    }

    /// Parses a type that the compiler itself wrote.
    pub fn kind(self, text: impl Display) -> Type {
        let text = format!("{text}\0");
        if let Some(Ok(width)) = text[..text.len() - 1].strip_prefix('i').map(str::parse) {
            return Type::new(unsafe { mlirIntegerTypeGet(self.context(), width) });
        }
        let raw = unsafe { mlirTypeParseGet(self.context(), string_ref(&text[..text.len() - 1])) };
        assert!(!raw.ptr.is_null(), "not a type: {text}");
        Type::new(raw)
    }

    /// Parses an attribute that the compiler itself wrote. Users' text goes through [`Builder::string`].
    pub fn attr(self, text: impl Display) -> Attr {
        let text = format!("{text}\0");
        Attr::new(unsafe { mlirAttributeParseGet(self.context(), string_ref(&text[..text.len() - 1])) })
            .unwrap_or_else(|| panic!("not an attribute: {text}"))
    }

    fn wrap(raw: MlirAttribute) -> Attr {
        Attr::new(raw).expect("MLIR's constructors do not fail")
    }

    pub fn string(self, text: &(impl AsRef<[u8]> + ?Sized)) -> Attr {
        Self::wrap(unsafe { mlirStringAttrGet(self.context(), string_ref(text)) })
    }

    /// An attribute of a scalar integer type.
    pub fn integer_attr(self, value: i64, kind: Type) -> Attr {
        assert!(unsafe { mlirTypeIsAInteger(kind.raw()) }, "not an integer type: {kind}");
        Self::wrap(unsafe { mlirIntegerAttrGet(kind.raw(), value) })
    }

    pub fn symbol(self, name: &str) -> Attr {
        Self::wrap(unsafe { mlirFlatSymbolRefAttrGet(self.context(), string_ref(name)) })
    }

    pub fn strings(self, texts: impl IntoIterator<Item = impl Display>) -> Attr {
        let elements: Vec<_> = texts.into_iter().map(|text| self.string(&text.to_string()).raw()).collect();
        Self::wrap(unsafe { mlirArrayAttrGet(self.context(), elements.len() as isize, elements.as_ptr()) })
    }

    /// A byte blob that is printed in the module's resource section.
    pub fn resource(self, name: &str, contents: Vec<u8>) -> Attr {
        unsafe extern "C" fn free(owner: *mut std::ffi::c_void, _: *const std::ffi::c_void, _: usize, _: usize) {
            drop(unsafe { Box::from_raw(owner.cast::<Vec<u8>>()) });
        }
        let kind = self.kind(format_args!("tensor<{}xui8>", contents.len())).raw();
        let (data, length) = (contents.as_ptr().cast_mut().cast(), contents.len());
        let owner = Box::into_raw(Box::new(contents)).cast();
        Self::wrap(unsafe {
            mlirUnmanagedDenseResourceElementsAttrGet(kind, string_ref(name), data, length, 1, false, Some(free), owner)
        })
    }

    pub fn file_location(self, file: &str, line: u32, column: u32) -> Location {
        Location::new(unsafe { mlirLocationFileLineColGet(self.context(), string_ref(file), line, column) })
    }

    pub fn op(self, name: &str, operands: &[Value]) -> Spec {
        let (name, operands) = (name.into(), operands.into());
        Spec { builder: self, name, operands, results: vec![], attributes: vec![], regions: vec![] }
    }

    /// An op whose result has the type of its last operand.
    pub fn apply(self, name: &str, operands: &[Value]) -> Value {
        self.op(name, operands).value(operands[operands.len() - 1].kind())
    }

    fn insert(self, op: Op) -> Op {
        let before = self.before.map_or(MlirOperation { ptr: std::ptr::null_mut() }, Op::raw);
        unsafe { mlirBlockInsertOwnedOperationBefore(self.block.raw(), before, op.raw()) };
        op
    }

    pub fn copy(self, op: Op) -> Op {
        self.insert(Op::new(unsafe { mlirOperationClone(op.raw()) }))
    }

    /// Moves `op` to the insertion point.
    pub fn adopt(self, op: Op) {
        unsafe { mlirOperationRemoveFromParent(op.raw()) };
        self.insert(op);
    }
}

impl Spec {
    pub fn attr(mut self, name: &str, attribute: Attr) -> Self {
        self.attributes.push((name.into(), attribute));
        self
    }

    /// An attribute in MLIR's syntax.
    pub fn parsed(self, name: &str, text: impl Display) -> Self {
        let attribute = self.builder.attr(text);
        self.attr(name, attribute)
    }

    pub fn string(self, name: &str, text: impl Display) -> Self {
        let attribute = self.builder.string(&text.to_string());
        self.attr(name, attribute)
    }

    pub fn flag(self, name: &str, set: bool) -> Self {
        if set { self.parsed(name, "unit") } else { self }
    }

    /// Applies `add` if there is a value.
    pub fn with<T>(self, value: Option<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => add(self, value),
            None => self,
        }
    }

    pub fn segments(self, sizes: &[usize]) -> Self {
        let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
        self.parsed("operandSegmentSizes", format_args!("array<i32: {}>", sizes.join(", ")))
    }

    pub fn results(mut self, kinds: &[Type]) -> Self {
        self.results.extend(kinds);
        self
    }

    /// Adds a region of one block.
    pub fn region(mut self, arguments: &[Type]) -> Self {
        self.regions.push(Some(arguments.into()));
        self
    }

    pub fn empty_region(mut self) -> Self {
        self.regions.push(None);
        self
    }

    pub fn value(self, kind: Type) -> Value {
        self.results(&[kind]).build().result()
    }

    /// Like [`Spec::value`], with the type in MLIR's syntax.
    pub fn typed(self, kind: impl Display) -> Value {
        let kind = self.builder.kind(kind);
        self.value(kind)
    }

    pub fn build(self) -> Op {
        let Builder { location, .. } = self.builder;
        let operands: Vec<_> = self.operands.iter().map(|value| value.raw()).collect();
        let results: Vec<_> = self.results.iter().map(|kind| kind.raw()).collect();
        let op = unsafe {
            let named = |(name, attribute): &(String, Attr)| {
                mlirNamedAttributeGet(mlirIdentifierGet(self.builder.context(), string_ref(name)), attribute.raw())
            };
            let attributes: Vec<_> = self.attributes.iter().map(named).collect();
            let regions: Vec<_> = self.regions.iter().map(|_| mlirRegionCreate()).collect();
            let mut state = mlirOperationStateGet(string_ref(&self.name), location.raw());
            mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr());
            mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr());
            mlirOperationStateAddAttributes(&mut state, attributes.len() as isize, attributes.as_ptr());
            mlirOperationStateAddOwnedRegions(&mut state, regions.len() as isize, regions.as_ptr());
            Op::new(mlirOperationCreate(&mut state))
        };
        for (region, arguments) in self.regions.iter().enumerate() {
            if let Some(arguments) = arguments {
                op.add_block(region, arguments);
            }
        }
        self.builder.insert(op)
    }
}
