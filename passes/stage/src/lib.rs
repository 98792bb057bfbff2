//! Moves an operand into a buffer that a statement of its own fills: packing on the CPU, shared memory on the GPU.
//!
//!   before: for K { for i, j, k { .. alpha * b[k][j] .. } }
//!   after:  for K { for k, j { p[k % 256][j] = alpha * b[k][j] }  for i, j, k { .. p[k % 256][j] .. } }
//!
//! It is legal if nothing writes the source between the copy and a read that should see that write.
//! Which operand, where, and in what layout is the caller's choice.

mod hold;

pub use hold::hold;

use hedra_deps::span;
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Access, Array, Instruction, Operand, Operation, Scalar, Statement, Storage};

pub struct Request<'a> {
    /// The position of an unconditional load in the statement.
    pub load: usize,
    /// The buffer is filled once in each iteration of this many outer loops.
    pub scope: usize,
    /// The buffer's dimensions, as functions of the instance. With the scope they must determine the element.
    pub dimensions: Vec<PwAff>,
    /// The number of values of each dimension, if the caller fixes that. They must start at 0.
    pub sizes: Option<Vec<i64>>,
    /// Elements added to each row, to spread a column over cache sets or banks.
    pub padding: i64,
    pub storage: Storage,
    /// The statements that run between the copy and the last read, the reader included.
    pub neighbours: &'a [&'a Statement],
}

/// A checked request.
pub struct Staging {
    pub buffer: Array,
    load: usize,
    /// The last instruction that depends on the load and on nothing else that varies.
    result: usize,
    /// { instance of the reader -> [values of the scope's loops, dimensions] }
    index: Map,
    scope: usize,
    dimensions: Vec<PwAff>,
    spans: Vec<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refused {
    Conditional,
    /// No constant bounds a dimension.
    Unbounded,
    /// The dimensions do not determine the element.
    Ambiguous,
    Overwritten,
}

/// The body of a statement that copies one element.
pub fn copy(from: Map, to: Map, kind: Scalar) -> Vec<Instruction> {
    vec![
        Instruction { operation: Operation::Load(Access::new(from)), operands: vec![], kind },
        Instruction { operation: Operation::Store(Access::new(to)), operands: vec![Operand::Local(0)], kind },
    ]
}

/// The longest chain of work on a load and fixed values alone, which the copy can do once.
pub fn folded_result(statement: &Statement, load: usize) -> usize {
    let body = &statement.body;
    let fixed = |input: usize| matches!(body[input].operation, Operation::Constant(_));
    let next = |&current: &usize| match (0..body.len())
        .filter(|&at| body[at].inputs().any(|input| input == current))
        .collect::<Vec<_>>()[..]
    {
        [user] if matches!(body[user].operation, Operation::Pure { .. }) && body[user].kind.is_storable() => {
            body[user].inputs().all(|input| input == current || fixed(input)).then_some(user)
        }
        _ => None,
    };
    std::iter::successors(Some(load), next).last().filter(|_| !statement.has_loop()).unwrap_or(load)
}

pub fn plan(reader: &Statement, request: Request, assumed: &Set) -> Result<Staging, Refused> {
    let Request { load, scope, dimensions, .. } = request;
    let source =
        reader.body[load].access().filter(|_| reader.body[load].condition().is_none()).ok_or(Refused::Conditional)?;
    let elements = source.element.intersect_domain(&reader.domain).intersect_params(assumed);
    let spans = || dimensions.iter().map(|dimension| span(reader, scope, dimension, assumed)).collect();
    let spans = request.sizes.or_else(spans).ok_or(Refused::Unbounded)?;
    let index = Map::from_outputs(&reader.domain, reader.time[..scope].iter().chain(&dimensions))
        .intersect_domain(&reader.domain);
    if !index.reverse().then(&elements).is_single_valued() {
        return Err(Refused::Ambiguous);
    }
    for writer in request.neighbours {
        let (Some(written), Some(read)) = (&writer.order, &reader.order) else { continue };
        for store in writer.touches().iter().filter(|touch| touch.writes && touch.array == source.array()) {
            let mut earlier = written.lex_lt_map(read);
            if writer.name() == reader.name() && store.position < load {
                earlier = earlier.union(&reader.domain.identity());
            }
            let pairs = store.elements.meets(&elements).intersect(&earlier);
            if !(0..scope)
                .fold(pairs, |pairs, level| pairs.intersect(&writer.time[level].eq_map(&reader.time[level])))
                .is_empty()
            {
                return Err(Refused::Overwritten);
            }
        }
    }
    let result = folded_result(reader, load);
    // A GPU negates an operand for nothing.
    let is_free = request.storage == Storage::Block && reader.body[result].operation.is("arith.negf");
    let result = reader.body[result].inputs().next().filter(|_| is_free).unwrap_or(result);
    let mut sizes: Vec<_> = spans.iter().copied().map(Some).collect();
    sizes.last_mut().into_iter().flatten().for_each(|size| *size += request.padding);
    let buffer = Array::allocated(request.storage, reader.body[result].kind, sizes);
    Ok(Staging { buffer, load, result, index, scope, dimensions, spans })
}

impl Staging {
    /// Makes `reader` use the buffer, which the caller has declared as `name`; its instructions keep their
    /// positions, so some are left dead. Returns the statement that fills the buffer. That one's instances are
    /// [values of the scope's loops, dimensions], and it has times for the scope's loops only.
    pub fn apply(&self, reader: &mut Statement, name: &str) -> Statement {
        let index = self.index.named(Dim::Out, &format!("Fill_{name}"));
        let domain = index.range().coalesce().remove_redundancies();
        let slot = |domain: &Set, dimensions: &[PwAff]| {
            let subscripts: Vec<_> =
                dimensions.iter().zip(&self.spans).map(|(value, &span)| value.modulo(span)).collect();
            Map::from_outputs(domain, &subscripts).named(Dim::Out, name)
        };
        let coordinates: Vec<_> = (0..domain.rank()).map(|position| domain.coordinate(position)).collect();
        let (kind, source) = (self.buffer.element, reader.body[self.load].access().expect("a load is staged").clone());

        let mut body = reader.body[..=self.result].to_vec();
        let element = index.reverse().then(&source.element).detect_equalities().gist_domain(&domain).coalesce();
        body[self.load].operation = Operation::Load(Access::new(element));
        body.iter_mut().filter(|step| step.has_effect()).for_each(|step| step.operation = Operation::pure("unused"));
        let store = Operation::Store(Access::new(slot(&domain, &coordinates[self.scope..])));
        body.push(Instruction { operation: store, operands: vec![Operand::Local(self.result)], kind });
        let mut fill =
            Statement { order: None, time: coordinates[..self.scope].into(), body, location: reader.location, domain };
        fill.remove_dead_code();

        let mut access = source;
        access.redirect(slot(&reader.domain, &self.dimensions));
        reader.body[self.result] = Instruction { operation: Operation::Load(access), operands: Vec::new(), kind };
        fill
    }
}
