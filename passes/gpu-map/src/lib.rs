//! Maps a model to a GPU: parallel loops to blocks and threads, and the loops around them to the host or to barriers.
//!
//!   before: for t { for i, j { b[i][j] = f(a) }  s = .. }
//!   after:  for t { block i/16, j/64 { thread i%4, j%64 { b[i][j] = f(a) } }  block 0 { s = .. } }
//!
//! Each outermost band of loops that carry no dependence becomes a kernel, and each run of nodes with no such loop
//! a kernel of one block. (Verdoolaege and others, "Polyhedral Parallel Code Generation for CUDA", 2013.)
//! [`levels`] says what runs the loops around those.
//!
//! Edits the schedule tree only. Copies and launches belong to the lowering, and finding parallel loops to
//! `poly-schedule`.

mod align;
mod blocked;
mod clone;
mod declined;
pub mod exact;
mod factors;
mod histogram;
mod inputs;
mod kernel;
mod levels;
pub mod libdevice;
mod lines;
mod merge;
mod overlap;
mod plan;
mod reduction;
mod rewrite;
mod share;
pub mod stencil;
mod wavefront;

pub use clone::CLONE;
pub use declined::{StaysOnCpu, check_operations, planned};
pub use factors::HOIST_FACTORS;
pub use inputs::COPY_INPUTS;
pub use kernel::below;
pub use share::fill_together;

use anyhow::{Result, bail};
use hedra_bridge::{Op, Options, Pass};
use hedra_isl::Set;
use hedra_poly::{Array, Node, Role, Scop, Target};
use indexmap::IndexMap;
use levels::Level;

/// Of a grid, and of a block.
pub const AXES: usize = 3;
/// What every CUDA device allows a block.
pub const MOST_THREADS: i64 = 1024;
pub const SHARED_BYTES: i64 = 48 << 10;
/// The widest access, and the least that global memory moves.
pub const VECTOR_BYTES: i64 = 16;
pub const SECTOR_BYTES: i64 = 32;

pub static MAP: Pass = Pass {
    name: "poly-gpu-map",
    summary: "Map parallel loops to GPU blocks and threads, with shared tiles and registers",
    options: &[
        "always",
        "block",
        "copies",
        "product-block",
        "registers",
        "tile",
        "element-tile",
        "time-tile",
        "resident",
    ],
    run,
};

/// Each pair is for x and then y. What is `None` follows from the statement.
struct Sizes {
    block: [i64; 2],
    /// The iterations that each thread takes of a band with no loop inside.
    copies: i64,
    /// For a product: the threads of a block, and the elements that each one keeps in registers.
    product_block: Option<[i64; 2]>,
    registers: Option<[i64; 2]>,
    /// The iterations of a sum that one shared tile serves.
    tile: Option<i64>,
    /// The side of the tile of elements that a block takes in a factorisation.
    element_tile: i64,
    /// The most iterations of a stencil's time loop that one launch takes.
    time_tile: Option<i64>,
    resident: bool,
}

impl Sizes {
    fn parse(options: &Options) -> Result<Self> {
        let pair = |name, most: i64| match options.list::<i64>(name)?[..] {
            [] => Ok(None),
            [x, y] if x > 0 && y > 0 && x.saturating_mul(y) <= most => Ok(Some([x, y])),
            _ => bail!("option '{name}' takes two positive sizes, x and y, whose product is at most {most}"),
        };
        let single = |name, most: i64| match options.get::<i64>(name)? {
            Some(size) if !(1..=most).contains(&size) => bail!("option '{name}' must be from 1 to {most}"),
            size => Ok(size),
        };
        Ok(Self {
            block: pair("block", MOST_THREADS)?.unwrap_or([64, 4]),
            copies: single("copies", 32)?.unwrap_or(4),
            product_block: pair("product-block", MOST_THREADS)?,
            registers: pair("registers", 128)?,
            tile: single("tile", 1024)?,
            element_tile: single("element-tile", 128)?.unwrap_or(32),
            time_tile: single("time-tile", 256)?,
            resident: options.get("resident")?.unwrap_or(true),
        })
    }
}

fn run(root: Op, options: &Options) -> Result<()> {
    let (sizes, always) = (Sizes::parse(options)?, options.flag("always")?);
    for op in root.find("poly.scop").into_iter().filter(|op| op.text("target") == Some(Target::Gpu.to_string())) {
        let mut scop = Scop::read(op)?;
        let unmapped =
            scop.body.iter().flat_map(Node::loops).all(|inner| inner.role == Role::Sequential) && scop.is_ordered();
        if unmapped && planned(op, || map(&mut scop, &sizes, always))?.is_some() {
            scop.write();
        }
    }
    Ok(())
}

fn map(scop: &mut Scop, sizes: &Sizes, always: bool) -> Result<(), StaysOnCpu> {
    check_operations(scop)?;
    let mut mapper = Mapper { assumed: &scop.assumed, arrays: &mut scop.arrays, sizes };
    mapper.rewrite(&mut scop.body);
    scop.body = match mapper.sequence(&scop.body, 0, Level::Host) {
        Some(mapped) => mapped,
        None if always && !scop.body.is_empty() => vec![mapper.serial(scop.body.clone(), 0, Level::Host)],
        None => return Err(StaysOnCpu::NoParallelLoop),
    };
    Ok(())
}

struct Mapper<'a> {
    assumed: &'a Set,
    arrays: &'a mut IndexMap<String, Array>,
    sizes: &'a Sizes,
}
