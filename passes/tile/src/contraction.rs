//! Recognises statements that can be tiled in registers: products, convolutions, min-plus and the like.

use hedra_deps::{Dependences, Movement, movements, span};
use hedra_isl::Set;
use hedra_poly::{Array, Loop, Machine, Node, Scalar, Statement};
use hedra_schedule::row_at;
use indexmap::IndexMap;

/// A perfect nest around one update `c[row, column] = f(c[row, column], ..)` that some loops repeat.
/// Loops are numbered from the nest's outermost.
pub struct Contraction {
    /// Parallel, and along memory in `c`.
    pub column: usize,
    /// Some operand that moves with the column stays put along this loop.
    pub row: usize,
    /// The loops along which `c` stays put, in their order.
    pub sums: Vec<usize>,
    pub others: Vec<usize>,
    pub row_is_parallel: bool,
    pub element: Scalar,
    /// For each loop, the movement of each access.
    pub movements: Vec<Vec<Movement>>,
    /// The operands that need a vector register each.
    pub vector_operands: i64,
    /// The most columns, if a constant bounds them.
    pub width: Option<i64>,
}

impl Contraction {
    pub fn find(band: &Loop, depth: usize, arrays: &IndexMap<String, Array>, assumed: &Set) -> Option<Self> {
        let chain = band.chain();
        let [Node::Statement(statement)] = &chain[chain.len() - 1].body[..] else { return None };
        if chain.len() < 3 || chain.iter().any(|inner| inner.tile.is_some() || inner.extent.is_some()) {
            return None;
        }
        let (_, store) =
            statement.update().filter(|_| !statement.has_loop() && statement.get_branches().next().is_none())?;
        let target = statement.touches().iter().position(|touch| touch.position == store && !touch.conditional)?;
        let movements: Vec<_> = (0..chain.len()).map(|level| movements(statement, depth + level, arrays)).collect();
        let (sums, mut others): (Vec<_>, Vec<_>) =
            (0..chain.len()).partition(|&level| movements[level][target] == Movement::Still);

        let dependences = Dependences::between(&[statement], depth, assumed);
        let row_of = |level: usize| row_at(&[statement], depth + level);
        let column = others
            .iter()
            .copied()
            .find(|&level| movements[level][target] == Movement::Unit && dependences.is_parallel(&row_of(level)))?;
        let shared_by_rows = |row: usize| {
            movements[row]
                .iter()
                .zip(&movements[column])
                .filter(|&(&down, &across)| down == Movement::Still && across != Movement::Still)
                .count()
        };
        let row = others
            .iter()
            .copied()
            .filter(|&level| level != column && shared_by_rows(level) > 0)
            .max_by_key(|&level| shared_by_rows(level))?;
        others.retain(|&level| level != row && level != column);
        let row_is_parallel = dependences.is_parallel(&row_of(row));
        let movable = others.iter().all(|&level| dependences.is_parallel(&row_of(level)))
            && (row_is_parallel || sums.iter().chain([&row]).all(|&level| dependences.allows(&row_of(level))));
        let vector_operands = shared_by_rows(row) as i64;
        let element = widest(statement);
        (movable && !sums.is_empty()).then_some(Self {
            column,
            row,
            sums,
            others,
            row_is_parallel,
            element,
            movements,
            vector_operands,
            width: span(statement, depth, &statement.time[depth + column], assumed),
        })
    }

    /// The rows and columns of accumulators that fit the registers beside the operands and their partial results.
    pub fn register_tile(&self, machine: &Machine) -> (i64, i64) {
        let vectors = if machine.vector_registers >= 32 { 3 } else { 2 };
        let lanes = machine.lanes(self.element);
        let vectors = self.width.map_or(vectors, |width| vectors.min((width + lanes - 1) / lanes).max(1));
        let spare = machine.vector_registers
            - self.vector_operands * (vectors + 1)
            - 2 * (self.vector_operands - 1)
            - i64::from(!machine.has_fma || !self.element.is_float());
        let rows = [8, 6, 4, 3].into_iter().find(|rows| rows * vectors <= spare).unwrap_or(2);
        (rows, vectors * lanes)
    }
}

fn widest(statement: &Statement) -> Scalar {
    let accessed = statement.body.iter().filter(|step| step.access().is_some()).map(|step| step.kind);
    accessed.max_by_key(|kind| kind.bits()).unwrap_or(Scalar::I64)
}
