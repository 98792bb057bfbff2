//! Affine maps and integer sets as plain values.

use crate::Attr;
use mlir_sys::*;

#[derive(Clone, Debug)]
pub enum Affine {
    Constant(i64),
    /// A dimension or a symbol, by its position among the op's operands for the map.
    Operand(usize),
    Binary(AffineOp, Box<Affine>, Box<Affine>),
}

#[derive(Clone, Copy, Debug)]
pub enum AffineOp {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

unsafe fn convert(raw: MlirAffineExpr, dimensions: isize) -> Affine {
    unsafe {
        let op = match () {
            _ if mlirAffineExprIsAConstant(raw) => return Affine::Constant(mlirAffineConstantExprGetValue(raw)),
            _ if mlirAffineExprIsADim(raw) => return Affine::Operand(mlirAffineDimExprGetPosition(raw) as usize),
            _ if mlirAffineExprIsASymbol(raw) => {
                return Affine::Operand((dimensions + mlirAffineSymbolExprGetPosition(raw)) as usize);
            }
            _ if mlirAffineExprIsAAdd(raw) => AffineOp::Add,
            _ if mlirAffineExprIsAMul(raw) => AffineOp::Mul,
            _ if mlirAffineExprIsAMod(raw) => AffineOp::Mod,
            _ if mlirAffineExprIsAFloorDiv(raw) => AffineOp::FloorDiv,
            _ => AffineOp::CeilDiv,
        };
        let [left, right] = [mlirAffineBinaryOpExprGetLHS(raw), mlirAffineBinaryOpExprGetRHS(raw)];
        Affine::Binary(op, Box::new(convert(left, dimensions)), Box::new(convert(right, dimensions)))
    }
}

impl Attr {
    /// The results of an affine map, and how many operands it takes.
    pub fn as_affine_map(self) -> Option<(Vec<Affine>, usize)> {
        unsafe {
            let map = mlirAttributeIsAAffineMap(self.raw()).then(|| mlirAffineMapAttrGetValue(self.raw()))?;
            let result = |at| convert(mlirAffineMapGetResult(map, at), mlirAffineMapGetNumDims(map));
            Some(((0..mlirAffineMapGetNumResults(map)).map(result).collect(), mlirAffineMapGetNumInputs(map) as usize))
        }
    }

    /// The constraints of an integer set: each is `== 0` if flagged, and `>= 0` otherwise.
    pub fn as_integer_set(self) -> Option<Vec<(Affine, bool)>> {
        unsafe {
            let set = mlirAttributeIsAIntegerSet(self.raw()).then(|| mlirIntegerSetAttrGetValue(self.raw()))?;
            let constraint = |at| {
                let expr = convert(mlirIntegerSetGetConstraint(set, at), mlirIntegerSetGetNumDims(set));
                (expr, mlirIntegerSetIsConstraintEq(set, at))
            };
            Some((0..mlirIntegerSetGetNumConstraints(set)).map(constraint).collect())
        }
    }
}
