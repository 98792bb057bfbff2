//! Statements: sets of instances that each run the same code.

use crate::{Access, Instruction, Operand, Operation};
use hedra_bridge::Location;
use hedra_isl::{Dim, Map, PwAff, Set};

#[derive(Clone)]
pub struct Statement {
    /// The instances. The name of the tuple names the statement.
    pub domain: Set,
    /// { instance -> time in the original program }. A statement that only fills a buffer has none.
    pub order: Option<Map>,
    /// The value of each enclosing loop, outermost first.
    pub time: Vec<PwAff>,
    pub body: Vec<Instruction>,
    pub location: Location,
}

/// One load or store of a statement.
#[derive(Clone)]
pub struct Touch<'a> {
    pub position: usize,
    pub access: &'a Access,
    pub array: String,
    /// The access's relation on the statement's instances.
    pub elements: Map,
    pub writes: bool,
    pub conditional: bool,
}

impl Statement {
    pub fn name(&self) -> String {
        self.domain.name().unwrap_or_default()
    }

    pub fn touches(&self) -> Vec<Touch<'_>> {
        let touch = |position: usize| {
            let step = &self.body[position];
            step.access().map(|access| Touch {
                position,
                access,
                array: access.array(),
                elements: access.element.intersect_domain(&self.domain),
                writes: step.is_store(),
                conditional: step.condition().is_some(),
            })
        };
        (0..self.body.len()).filter_map(touch).collect()
    }

    pub fn uses(&self, array: &str) -> bool {
        self.body.iter().any(|step| step.access().is_some_and(|access| access.array() == array))
    }

    /// { instance -> values of the first `depth` loops }
    pub fn schedule(&self, depth: usize) -> Map {
        Map::from_outputs(&self.domain, &self.time[..depth]).intersect_domain(&self.domain)
    }

    /// The same code for other instances. `source` is { new instance -> instance of this statement }, single-valued.
    pub fn reindexed(&self, source: &Map) -> Statement {
        let function = source.gist_domain(&source.domain());
        let mut body = self.body.clone();
        for step in &mut body {
            match &mut step.operation {
                Operation::Value(value) => *value = value.after(&function),
                Operation::Branch(execution) => *execution = function.then(execution),
                Operation::Load(access) | Operation::Store(access) => {
                    access.element = function.then(&access.element);
                    access.was = access.was.as_ref().map(|was| function.then(was));
                }
                _ => {}
            }
        }
        Statement {
            domain: source.intersect_range(&self.domain).domain().coalesce(),
            order: self.order.as_ref().map(|order| function.then(order)),
            time: self.time.iter().map(|value| value.after(&function)).collect(),
            body,
            location: self.location,
        }
    }

    /// One statement for each of `parts` that is not empty. The parts must be disjoint and cover the domain.
    pub fn split(&self, parts: &[Set]) -> Vec<Statement> {
        let parts: Vec<_> =
            parts.iter().map(|part| part.intersect(&self.domain)).filter(|part| !part.is_empty()).collect();
        if parts.len() == 1 {
            return vec![self.clone()];
        }
        let piece = |(number, part): (usize, &Set)| {
            let rename = self.domain.universe().identity().named(Dim::In, &format!("{}_{number}", self.name()));
            let domain = rename.intersect_range(part).domain().coalesce().remove_redundancies();
            Statement { domain, ..self.reindexed(&rename) }
        };
        parts.iter().enumerate().map(piece).collect()
    }

    /// If all that the statement does is `x = f(x, ..)`: the positions of the load and the store of `x`.
    pub fn update(&self) -> Option<(usize, usize)> {
        let touches = self.touches();
        let [store] = touches.iter().filter(|touch| touch.writes).collect::<Vec<_>>()[..] else { return None };
        let load = touches.iter().find(|touch| !touch.writes && touch.elements.is_equal(&store.elements))?;
        Some((load.position, store.position))
    }

    /// As [`Statement::update`], for `x = x op e` with an `op` under which order does not matter.
    pub fn commuting_update(&self) -> Option<(usize, usize, &'static str)> {
        let last = self.body.iter().find(|step| step.is_store())?.inputs().next()?;
        let is = |position: usize, name: &str| {
            let Instruction { operation, kind, .. } = &self.body[position];
            operation.is(name)
                && (!kind.is_float()
                    || name.ends_with("imumf")
                    || matches!(operation, Operation::Pure { predicate: Some(crate::ANY_ORDER), .. }))
        };
        let operation = crate::reduction::operations().find(|name| is(last, name))?;
        let (load, store) = self.update()?;
        let only_user = |position: usize| {
            let mut users = (0..self.body.len())
                .flat_map(|user| self.body[user].inputs().filter(move |&input| input == position).map(move |_| user));
            users.next().filter(|_| users.next().is_none())
        };
        let mut chain = std::iter::successors(only_user(load), |&position| only_user(position));
        let reaches_store = chain.find(|&position| !is(position, operation)) == Some(store);
        let unconditional = [load, store].iter().all(|&position| self.body[position].condition().is_none());
        (reaches_store && unconditional).then_some((load, store, operation))
    }

    /// The position of the instruction with an effect, if there is just one.
    pub fn only_effect(&self) -> Option<usize> {
        let mut effects = (0..self.body.len()).filter(|&at| self.body[at].has_effect());
        effects.next().filter(|_| effects.next().is_none())
    }

    /// If all that the statement does is one atomic update: its position and its operation.
    pub fn atomic_update(&self) -> Option<(usize, &'static str)> {
        let store = self.only_effect()?;
        Some((store, self.body[store].access()?.atomic?))
    }

    /// Removes the instructions that no effect needs.
    pub fn remove_dead_code(&mut self) {
        let has_effect = self.body.iter().any(Instruction::has_effect);
        let is_root = |instruction: &Instruction| {
            instruction.has_effect() || (has_effect && matches!(instruction.operation, Operation::Branch(_)))
        };
        let mut live: Vec<_> = self.body.iter().map(is_root).collect();
        let (loops, mut pending): (_, Vec<_>) = (self.inner_loops(), (0..live.len()).filter(|&at| live[at]).collect());
        while let Some(position) = pending.pop() {
            let around = loops.iter().find(|inner| inner.contains(&position));
            let frame =
                around.into_iter().flat_map(|inner| self.carried(inner.start).chain([inner.start, inner.end - 1]));
            let outer = loops.iter().filter(|inner| inner.contains(&position)).map(|inner| inner.start);
            for needed in self.body[position].inputs().chain(frame).chain(outer) {
                pending.extend((!std::mem::replace(&mut live[needed], true)).then_some(needed));
            }
        }
        let moved: Vec<_> =
            live.iter().scan(0, |next, &kept| Some(std::mem::replace(next, *next + usize::from(kept)))).collect();
        let mut kept = live.iter();
        self.body.retain(|_| kept.next() == Some(&true));
        for operand in self.body.iter_mut().flat_map(|step| &mut step.operands) {
            if let Operand::Local(position) = operand {
                *position = moved[*position];
            }
        }
    }
}
