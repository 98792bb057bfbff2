//! The pairs of instances whose order matters.

use hedra_isl::{Map, PwAff, Set};
use hedra_poly::Statement;
use indexmap::IndexMap;
use petgraph::graph::DiGraph;

/// The most that one loop is skewed by another.
const MOST_REACH: i64 = 12;

/// The value of one loop for each statement of a group.
pub type Row = Vec<PwAff>;

#[derive(Clone)]
pub struct Dependence {
    /// Positions in the group of statements.
    pub source: usize,
    pub sink: usize,
    /// { instance of the source -> later instance of the sink }
    pub pairs: Map,
    /// The two may run in either order, though not at once.
    pub commutes: bool,
}

#[derive(Clone)]
pub struct Dependences(Vec<Dependence>);

/// An array, whether it is written, and the operation if the access is part of a commuting update, and if it is atomic.
type Use = (String, bool, Option<&'static str>, Option<&'static str>);

fn uses(statement: &Statement, assumed: &Set) -> IndexMap<Use, Map> {
    let (mut uses, update) = (IndexMap::<Use, Map>::new(), statement.commuting_update());
    for touch in statement.touches() {
        let operation =
            update.filter(|&(load, store, _)| [load, store].contains(&touch.position)).map(|(.., operation)| operation);
        let elements = touch.elements.intersect_params(assumed);
        uses.entry((touch.array, touch.writes, operation, touch.access.atomic))
            .and_modify(|all| *all = all.union(&elements).coalesce())
            .or_insert(elements);
    }
    uses
}

impl Dependences {
    /// The dependences among `statements` that their first `depth` loops do not carry.
    pub fn between(statements: &[&Statement], depth: usize, assumed: &Set) -> Self {
        let all_uses: Vec<_> = statements.iter().map(|statement| uses(statement, assumed)).collect();
        let mut found = Vec::new();
        for (source, first) in statements.iter().enumerate() {
            for (sink, second) in statements.iter().enumerate() {
                let (Some(earlier), Some(later)) = (&first.order, &second.order) else { continue };
                let mut conflicts = IndexMap::<bool, Map>::new();
                for ((array, writes, operation, atomic), elements) in &all_uses[source] {
                    let may_conflict = |((other, also, _, other_atomic), _): &(&Use, _)| {
                        other == array && (*writes || *also) && (atomic.is_none() || atomic != other_atomic)
                    };
                    for ((_, _, other_operation, _), others) in all_uses[sink].iter().filter(may_conflict) {
                        let (pairs, commutes) =
                            (elements.meets(others), operation.is_some() && operation == other_operation);
                        conflicts.entry(commutes).and_modify(|all| *all = all.union(&pairs)).or_insert(pairs);
                    }
                }
                for (commutes, pairs) in conflicts {
                    let ordered = pairs.coalesce().intersect(&earlier.lex_lt_map(later));
                    let pairs = (0..depth)
                        .fold(ordered, |pairs, level| pairs.intersect(&first.time[level].eq_map(&second.time[level])));
                    found.extend((!pairs.is_empty()).then(|| Dependence {
                        source,
                        sink,
                        pairs: pairs.coalesce(),
                        commutes,
                    }));
                }
            }
        }
        Self(found)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Dependence> {
        self.0.iter()
    }

    /// Those that fix an order.
    pub fn ordering(&self) -> impl Iterator<Item = &Dependence> {
        self.iter().filter(|dependence| !dependence.commutes)
    }

    /// What is left inside one iteration of a loop.
    pub fn within(&self, row: &[PwAff]) -> Self {
        let narrow = |dependence: &Dependence| {
            let pairs = dependence.pairs.intersect(&row[dependence.source].eq_map(&row[dependence.sink]));
            (!pairs.is_empty()).then(|| Dependence { pairs: pairs.coalesce(), ..*dependence })
        };
        Self(self.iter().filter_map(narrow).collect())
    }

    /// Returns the dependences that fix an order.
    pub fn without_commuting(&self) -> Self {
        Self(self.ordering().cloned().collect())
    }

    /// Those among some of the statements, renumbered.
    pub fn among(&self, members: &[usize]) -> Self {
        let position = |statement| members.iter().position(|&member| member == statement);
        let keep = |old: &Dependence| {
            Some(Dependence { source: position(old.source)?, sink: position(old.sink)?, ..old.clone() })
        };
        Self(self.iter().filter_map(keep).collect())
    }

    /// Whether a loop here runs no sink before its source.
    pub fn allows(&self, row: &[PwAff]) -> bool {
        self.ordering()
            .all(|dependence| dependence.pairs.is_disjoint(&row[dependence.source].gt_map(&row[dependence.sink])))
    }

    /// A legal loop `row + reach * time + a shift for each statement`, with the least reach that has one.
    pub fn skewed(&self, row: &[PwAff], time: &[PwAff]) -> Option<Row> {
        (0..=MOST_REACH).find_map(|reach| {
            self.shifted(&row.iter().zip(time).map(|(value, time)| value.add(&time.scale(reach))).collect::<Row>())
        })
    }

    /// A legal loop `row + a shift for each statement`.
    pub fn shifted(&self, row: &[PwAff]) -> Option<Row> {
        let least_step = |Dependence { source, sink, pairs, .. }: &Dependence| {
            let steps = pairs.then(&row[*sink].to_map()).apply_domain(&row[*source].to_map()).deltas();
            let least = steps.coordinate(0).intersect_domain(&steps).bounds().0?;
            (least.abs() <= 4 * MOST_REACH && (source != sink || least >= 0)).then_some((*source, *sink, least))
        };
        let steps: Vec<_> = self.iter().map(least_step).collect::<Option<_>>()?;
        // Longest paths. They settle within a round for each statement, unless a cycle goes backwards.
        let mut shifts = vec![0; row.len()];
        for _ in 0..row.len() {
            steps.iter().for_each(|&(source, sink, least)| shifts[sink] = shifts[sink].max(shifts[source] - least));
        }
        let settled = steps.iter().all(|&(source, sink, least)| shifts[sink] + least >= shifts[source]);
        settled.then(|| row.iter().zip(shifts).map(|(value, shift)| value.offset(shift)).collect())
    }

    /// Whether a loop here carries nothing.
    pub fn is_parallel(&self, row: &[PwAff]) -> bool {
        let stays = |Dependence { source, sink, pairs, .. }: &Dependence| {
            pairs.is_disjoint(&row[*source].lt_map(&row[*sink])) && pairs.is_disjoint(&row[*source].gt_map(&row[*sink]))
        };
        self.iter().all(stays)
    }

    /// Splits `count` statements into the smallest groups that can run one after another, in an order that
    /// keeps to the text where it can.
    pub fn components(&self, count: usize) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = (0..count).map(|_| graph.add_node(())).collect();
        graph.extend_with_edges(self.ordering().map(|dependence| (nodes[dependence.source], nodes[dependence.sink])));
        let numbers = |component: Vec<petgraph::graph::NodeIndex>| {
            (0..count).filter(|&at| component.contains(&nodes[at])).collect()
        };
        let mut waiting: Vec<Vec<usize>> = petgraph::algo::tarjan_scc(&graph).into_iter().map(numbers).collect();
        waiting.sort();
        let mut ordered: Vec<Vec<usize>> = Vec::new();
        while !waiting.is_empty() {
            let placed = |statement| ordered.iter().any(|component| component.contains(&statement));
            let ready = |component: &Vec<usize>| {
                self.ordering().all(|edge| {
                    !component.contains(&edge.sink) || component.contains(&edge.source) || placed(edge.source)
                })
            };
            let next = waiting.iter().position(ready).expect("components form no cycle");
            ordered.push(waiting.remove(next));
        }
        ordered
    }
}
