//! A program's element type, arrays and parameters.

use crate::random::choose;
use crate::settings::Language;
use fastrand::Rng;
use std::fmt;

pub const ARRAY_NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
pub const SIZE_NAMES: [&str; 3] = ["n", "m", "p"];
pub const COEFFICIENT_NAMES: [&str; 3] = ["alpha", "beta", "gamma"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementType {
    Float,
    Double,
    Int64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// An index into [`SIZE_NAMES`].
    Size(usize),
    /// From 1 to 9.
    Constant(u64),
}

impl Extent {
    pub fn evaluate(self, sizes: [u64; 3]) -> u64 {
        match self {
            Self::Size(index) => sizes[index],
            Self::Constant(value) => value,
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Size(index) => f.write_str(SIZE_NAMES[index]),
            Self::Constant(value) => value.fmt(f),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Input,
    Output,
    /// An input with a chosen share of zeros, for conditions.
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Flat,
    VariableLength,
    RowPointers,
    ShuffledRowPointers,
    Span,
    Vector,
    NestedVector,
    MatrixClass,
    ExplicitShape,
    AssumedShape,
    Contiguous,
    /// Assumed shape, with a section of stride -1 as the actual argument.
    ReversedSection,
    AllocatableDummy,
    ModuleAllocatable,
}

#[derive(Clone)]
pub struct Array {
    pub usage: Usage,
    pub layout: Layout,
    /// One or two extents. The last is contiguous in memory.
    pub shape: Vec<Extent>,
}

/// The kind of function that holds the loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    /// A static function, or an internal procedure.
    Internal,
    /// A function with external linkage, or a module procedure.
    External,
    Template,
    Lambda,
    Member,
}

#[derive(Clone)]
pub struct Signature {
    pub language: Language,
    pub element_type: ElementType,
    pub arrays: Vec<Array>,
    pub layout: Layout,
    pub function_kind: FunctionKind,
    /// The C type of sizes and induction variables.
    pub index_type: &'static str,
    pub is_restrict: bool,
    /// The first subscript of every dimension.
    pub lower_bound: i64,
    /// The sizes that the caller passes as literals.
    pub literal_sizes: [Option<u64>; 3],
    /// The coefficients that the caller passes as literals. The last is an exponent.
    pub literal_coefficients: [Option<&'static str>; 3],
}

impl Signature {
    /// The generator of the body adds the arrays.
    pub fn generate(rng: &mut Rng, language: Language) -> Self {
        use {ElementType::*, FunctionKind::*, Layout::*};
        let (layouts, function_kinds): (&[_], &[_]) = match language {
            Language::C => {
                (&[Flat, Flat, Flat, VariableLength, RowPointers, ShuffledRowPointers], &[Internal, Internal, External])
            }
            Language::Cxx => (
                &[Flat, Span, Span, Vector, Vector, NestedVector, NestedVector, MatrixClass],
                &[Internal, External, Template, Lambda, Member],
            ),
            Language::Fortran => (
                &[
                    ExplicitShape,
                    ExplicitShape,
                    ExplicitShape,
                    AssumedShape,
                    Contiguous,
                    ReversedSection,
                    AllocatableDummy,
                    ModuleAllocatable,
                ],
                &[Internal, External],
            ),
        };
        let (has_literal_sizes, has_literal_coefficients) = (rng.u8(..3) == 0, rng.bool());
        let coefficients =
            [&["0.3", "0.7", "1.0", "2.0"], &["0.1", "0.9", "0.0", "1.0"], &["2.0", "0.5", "3.0", "1.7"]];
        Self {
            language,
            element_type: choose(rng, &[Double, Double, Double, Double, Double, Float, Float, Float, Int64]),
            arrays: Vec::new(),
            layout: choose(rng, layouts),
            function_kind: choose(rng, function_kinds),
            index_type: choose(rng, &["int", "int", "int", "long", "size_t"]),
            is_restrict: rng.u8(..4) == 0,
            lower_bound: if language == Language::Fortran { choose(rng, &[1, 1, 1, 0, -2]) } else { 0 },
            literal_sizes: [&[64, 200, 500][..], &[3, 4, 8, 100, 256], &[2, 3, 4, 5, 16]]
                .map(|values| (has_literal_sizes && rng.bool()).then(|| choose(rng, values))),
            literal_coefficients: coefficients
                .map(|values| (has_literal_coefficients && rng.u8(..4) > 0).then(|| choose(rng, values))),
        }
    }

    pub fn create_array(&self, usage: Usage, shape: Vec<Extent>) -> Array {
        use Layout::*;
        let layout = match (self.layout, shape.len()) {
            (VariableLength | RowPointers | ShuffledRowPointers, 1) => Flat,
            (NestedVector | MatrixClass, 1) => Vector,
            (layout, _) => layout,
        };
        Array { usage, layout, shape }
    }

    pub fn list_arrays(&self) -> impl Iterator<Item = (&Array, &'static str)> {
        self.arrays.iter().zip(ARRAY_NAMES)
    }

    /// Spells `decimal`, such as "0.3", in the element type. An integer type gets its last digit.
    pub fn format_literal(&self, decimal: &str) -> String {
        match (self.element_type, self.language) {
            (ElementType::Int64, Language::Fortran) => format!("{}_8", &decimal[decimal.len() - 1..]),
            (ElementType::Int64, _) => format!("{}L", &decimal[decimal.len() - 1..]),
            (ElementType::Double, Language::Fortran) => format!("{decimal}d0"),
            (ElementType::Float, Language::C | Language::Cxx) => format!("{decimal}f"),
            _ => decimal.into(),
        }
    }

    /// Returns the sizes and coefficients that the entry point passes on: literals, or its own parameters.
    pub fn list_scalar_arguments(&self) -> Vec<String> {
        let sizes = (self.literal_sizes.iter().zip(SIZE_NAMES))
            .map(|(literal, name)| literal.map_or(name.into(), |value| value.to_string()));
        let coefficients = (self.literal_coefficients.iter().zip(COEFFICIENT_NAMES))
            .map(|(literal, name)| literal.map_or(name.into(), |value| self.format_literal(value)));
        sizes.chain(coefficients).collect()
    }

    /// Returns the ARRAYS argument of harness.c.
    pub fn encode_arrays(&self) -> String {
        let encode_array = |array: &Array| {
            let usage = if array.usage == Usage::Mask { 'm' } else { 'd' };
            let layout = match array.layout {
                Layout::RowPointers => 'r',
                Layout::ShuffledRowPointers => 's',
                Layout::Vector => 'v',
                Layout::NestedVector => 'n',
                Layout::MatrixClass => 'c',
                _ => 'f',
            };
            let rows = if let [rows, _] = array.shape[..] { rows } else { Extent::Constant(1) };
            format!(",{usage}{layout}{rows}{}", array.shape[array.shape.len() - 1])
        };
        let element_type = match self.element_type {
            ElementType::Float => 'f',
            ElementType::Double => 'd',
            ElementType::Int64 => 'l',
        };
        format!("{element_type}{}", self.arrays.iter().map(encode_array).collect::<String>())
    }
}
