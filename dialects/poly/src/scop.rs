//! A modelled nest and its arrays.

use crate::{Node, Scalar, Statement, statements};
use hedra_bridge::{Op, Value};
use hedra_isl::Set;
use indexmap::IndexMap;
use std::fmt;
use std::str::FromStr;

/// Declares an enum whose variants have names in the IR.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text,)* })
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(format!("'{text}' is not one of {}", [$($text),*].join(", "))),
                }
            }
        }
    };
}
pub(crate) use keywords;

keywords!(Target {
    Cpu = "cpu",
    Gpu = "gpu",
});

keywords!(
    /// Who owns an array.
    Storage {
        /// The program. The nest finds it at its base.
        Program = "program",
        /// The nest: its contents are dead before and after.
        Nest = "nest",
        /// As `Nest`, with one copy for each thread.
        Thread = "thread",
        /// As `Nest`, with one copy for each GPU block.
        Block = "block",
    }
);

#[derive(Clone)]
pub struct Scop {
    pub op: Op,
    pub target: Target,
    /// Each is an i64. The nest runs only if all lie within [`crate::PARAMETER_LIMIT`].
    pub parameters: IndexMap<String, Value>,
    /// The values of the parameters for which the nest runs.
    pub assumed: Set,
    pub arrays: IndexMap<String, Array>,
    pub body: Vec<Node>,
}

#[derive(Clone)]
pub struct Array {
    pub storage: Storage,
    pub element: Scalar,
    /// A pointer or a memref, for the program's arrays. One that no statement touches is a value that
    /// was read before the nest, and that the nest must not overwrite.
    pub base: Option<Value>,
    /// For the program's arrays, the bytes from one index of each dimension to the next, outermost first.
    pub strides: Vec<Stride>,
    /// For the others, the size of each dimension, indexed from 0; `None` for as much as is accessed.
    pub sizes: Vec<Option<i64>>,
    /// If not 0, this many leading dimensions index a table of pointers, and the others go on from the pointer.
    pub table_rank: usize,
    /// Subscripts name a cell of this many elements. In a larger cell than 1, data picks the element.
    pub cell: i64,
    /// If there is one, a cell lies where a value from this array of integers, times the stride, puts it.
    pub indexed_by: Option<(String, Stride)>,
    /// If there are any, these parameters are the least and the greatest index in a cell.
    pub reach: Option<[String; 2]>,
    /// Whether those leave out some indices, of an array that is only read and that no store can overlap.
    pub unmeasured: bool,
    /// Arrays with the same number are different fields of the same records, so they never share a byte.
    pub record: Option<i64>,
    /// Whether the program never reads what the nest leaves in this array of its own.
    pub dead: bool,
}

/// A constant times some parameters, written `8*n*m`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Stride {
    pub bytes: i64,
    pub factors: Vec<String>,
}

impl Array {
    /// The longest stride, in bytes, that still runs along memory, as over the interleaved channels of a pixel.
    pub const MAX_SHORT_STRIDE: i64 = 128;

    pub fn allocated(storage: Storage, element: Scalar, sizes: Vec<Option<i64>>) -> Self {
        Self {
            storage,
            element,
            base: None,
            strides: Vec::new(),
            sizes,
            table_rank: 0,
            cell: 1,
            indexed_by: None,
            reach: None,
            unmeasured: false,
            record: None,
            dead: false,
        }
    }

    pub fn rank(&self) -> usize {
        self.strides.len() + self.sizes.len()
    }

    /// Whether accesses take an index.
    pub fn has_cells(&self) -> bool {
        self.cell > 1 || self.indexed_by.is_some() || self.reach.is_some()
    }

    /// Whether only data can tell where a cell lies, or how large it is.
    pub fn has_open_cells(&self) -> bool {
        self.indexed_by.is_some() || self.reach.is_some()
    }

    /// Whether neighbours in the last dimension are neighbours in memory.
    pub fn has_dense_rows(&self) -> bool {
        (self.table_rank == 0 || self.table_rank < self.rank())
            && (self.cell == 1 || self.base.is_some())
            && self
                .strides
                .last()
                .is_none_or(|stride| stride.factors.is_empty() && stride.bytes == self.element.bytes())
    }
}

impl Scop {
    pub fn statements(&self) -> Vec<&Statement> {
        statements(&self.body)
    }

    /// Whether every statement has its original order. Dependences are unknown once one only fills a buffer.
    pub fn is_ordered(&self) -> bool {
        self.statements().iter().all(|statement| statement.order.is_some())
    }
}

/// A name that starts with `stem`, and that no array has.
pub fn free_name(arrays: &IndexMap<String, Array>, stem: &str) -> String {
    let mut names = std::iter::once(stem.to_string()).chain((1..).map(|number| format!("{stem}{number}")));
    names.find(|name| !arrays.contains_key(name)).expect("the names never run out")
}

/// Adds an array, under a [`free_name`].
pub fn add_array(arrays: &mut IndexMap<String, Array>, stem: &str, array: Array) -> String {
    let name = free_name(arrays, stem);
    arrays.insert(name.clone(), array);
    name
}

impl fmt::Display for Stride {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.bytes)?;
        self.factors.iter().try_for_each(|factor| write!(f, "*{factor}"))
    }
}

impl FromStr for Stride {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split('*').map(str::trim);
        let bytes = parts.next().and_then(|bytes| bytes.parse().ok()).filter(|&bytes| bytes > 0);
        let bytes = bytes.ok_or_else(|| format!("'{text}' is not a stride such as 8 or 8*n"))?;
        Ok(Self { bytes, factors: parts.map(String::from).collect() })
    }
}
