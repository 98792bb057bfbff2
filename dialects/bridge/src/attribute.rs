//! Types and attributes.

use crate::sys::{bytes, string, string_ref};
use melior::ir::{TypeLike, attribute::AttributeLike};
use mlir_sys::*;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Type(melior::ir::Type<'static>);

impl Type {
    pub(crate) fn new(raw: MlirType) -> Self {
        Self(unsafe { melior::ir::Type::from_raw(raw) })
    }

    pub(crate) fn raw(self) -> MlirType {
        self.0.to_raw()
    }

    /// The sizes, `None` where dynamic, and element type of a row-major memref.
    pub fn as_memref(self) -> Option<(Vec<Option<i64>>, Type)> {
        let raw = self.raw();
        unsafe {
            let plain = mlirTypeIsAMemRef(raw)
                && mlirAttributeIsAAffineMap(mlirMemRefTypeGetLayout(raw))
                && mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(raw));
            plain.then(|| {
                let size = |d| (!mlirShapedTypeIsDynamicDim(raw, d)).then(|| mlirShapedTypeGetDimSize(raw, d));
                let sizes = (0..mlirShapedTypeGetRank(raw) as isize).map(size).collect();
                (sizes, Type::new(mlirShapedTypeGetElementType(raw)))
            })
        }
    }

    /// The length of a vector.
    pub fn lanes(self) -> Option<i64> {
        unsafe { mlirTypeIsAVector(self.raw()).then(|| mlirShapedTypeGetDimSize(self.raw(), 0)) }
    }

    /// The length and element type of an LLVM array.
    pub fn as_llvm_array(self) -> Option<(i64, Type)> {
        let text = self.to_string();
        let length = text.strip_prefix("!llvm.array<")?.split(' ').next()?.parse().ok()?;
        Some((length, Type::new(unsafe { mlirLLVMArrayTypeGetElementType(self.raw()) })))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Attr(melior::ir::Attribute<'static>);

impl Attr {
    pub(crate) fn new(raw: MlirAttribute) -> Option<Self> {
        unsafe { melior::ir::Attribute::from_option_raw(raw) }.map(Self)
    }

    pub(crate) fn raw(self) -> MlirAttribute {
        self.0.to_raw()
    }

    pub fn as_bytes(self) -> Option<Vec<u8>> {
        self.0.is_string().then(|| unsafe { bytes(mlirStringAttrGetValue(self.raw())) })
    }

    /// The text of a string, or the innermost name of a symbol reference.
    pub fn as_text(self) -> Option<String> {
        if self.0.is_symbol_ref() {
            return Some(unsafe { string(mlirSymbolRefAttrGetLeafReference(self.raw())) });
        }
        self.0.is_string().then(|| unsafe { string(mlirStringAttrGetValue(self.raw())) })
    }

    /// The outermost name of a symbol reference.
    pub fn as_root_symbol(self) -> Option<String> {
        self.0.is_symbol_ref().then(|| unsafe { string(mlirSymbolRefAttrGetRootReference(self.raw())) })
    }

    /// The sign-extended value of an integer of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let fits = || unsafe {
            let kind = mlirAttributeGetType(self.raw());
            !mlirTypeIsAInteger(kind) || mlirIntegerTypeGetWidth(kind) <= 64
        };
        (self.0.is_integer() && fits()).then(|| unsafe { mlirIntegerAttrGetValueInt(self.raw()) })
    }

    pub fn as_type(self) -> Option<Type> {
        self.0.is_type().then(|| Type::new(unsafe { mlirTypeAttrGetValue(self.raw()) }))
    }

    /// The elements of an array; none for anything else.
    pub fn elements(self) -> Vec<Attr> {
        let count = if self.0.is_array() { unsafe { mlirArrayAttrGetNumElements(self.raw()) } } else { 0 };
        (0..count).filter_map(|i| Attr::new(unsafe { mlirArrayAttrGetElement(self.raw(), i) })).collect()
    }

    pub fn as_i32s(self) -> Option<Vec<i32>> {
        let raw = self.raw();
        self.0.is_dense_i32_array().then(|| unsafe {
            (0..mlirDenseArrayGetNumElements(raw)).map(|i| mlirDenseI32ArrayGetElement(raw, i)).collect()
        })
    }

    /// An entry of a dictionary.
    pub fn get(self, key: &str) -> Option<Attr> {
        self.0
            .is_dictionary()
            .then(|| Attr::new(unsafe { mlirDictionaryAttrGetElementByName(self.raw(), string_ref(key)) }))?
    }

    /// The contents of a byte resource; `None` if they were elided.
    pub fn as_resource(self) -> Option<Vec<u8>> {
        let (found, contents) =
            crate::sys::collect(|callback, buffer| unsafe { hedraResource(self.raw(), callback, buffer) });
        found.then_some(contents)
    }

    /// The payload of a `#gpu.object`.
    pub fn as_gpu_object(self) -> Option<Vec<u8>> {
        unsafe { mlirAttributeIsAGPUObjectAttr(self.raw()).then(|| bytes(mlirGPUObjectAttrGetObject(self.raw()))) }
    }
}

unsafe extern "C" {
    fn hedraResource(attribute: MlirAttribute, callback: MlirStringCallback, buffer: *mut std::ffi::c_void) -> bool;
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
