//! Lets the kernel of a sum also run the bands that start and finish its elements, to save launches and passes.
//!
//!   before: block i/64, j/128 { c *= b }  block i/64, j/128 { c += .. }
//!   after:  block i/64, j/128 { c *= b; barrier; c += .. }

use crate::Mapper;
use crate::kernel::below;
use crate::levels::{Level, stages};
use crate::plan::{Axis, Plan};
use crate::rewrite::{has_kernel, then_barrier};
use hedra_deps::{Dependences, Row};
use hedra_isl::Set;
use hedra_poly::{Loop, Node, Statement, statements};

/// How much further than the sum's loops those of another band may run.
const OVERHANG: i64 = 64;

impl Mapper<'_> {
    /// `nodes`, which the host reaches inside `depth` loops, with each group that shares blocks as one mapped kernel.
    pub fn merge(&mut self, nodes: &[Node], depth: usize) -> Vec<Node> {
        let plans: Vec<_> = nodes.iter().map(|node| self.band_plan(node, depth).filter(|_| nodes.len() > 1)).collect();
        // Each group has the position of its sum, if it has one, and of its members.
        let mut groups: Vec<(Option<usize>, Vec<usize>)> = Vec::new();
        let accepts = |(anchor, _): &(Option<usize>, Vec<usize>), members: &[usize], new: usize| {
            let all: Vec<_> = members.iter().flat_map(|&member| nodes[member].statements()).collect();
            let Some((anchor, (own, other))) =
                anchor.and_then(|at| Some(at).zip(plans[at].as_ref().zip(plans[new].as_ref())))
            else {
                return false;
            };
            fits(own, other)
                && self.spans_alike(&nodes[anchor], &nodes[new], depth, own.parallel)
                && self.is_blockwise(&all, depth, own)
        };
        for (at, plan) in plans.iter().enumerate() {
            match groups.last_mut() {
                Some(last) if accepts(last, &[&last.1[..], &[at]].concat(), at) => last.1.push(at),
                _ => groups.push((plan.as_ref().and_then(|plan| plan.sum.as_ref()).map(|_| at), vec![at])),
            }
        }
        // A band may also wait for a later sum, if nothing in between needs it.
        for from in (0..groups.len()).rev() {
            let (None, &[at]) = (groups[from].0, &groups[from].1[..]) else { continue };
            let bands = groups[from..].iter().take_while(|(_, members)| plans[members[0]].is_some());
            let last_sum = bands.enumerate().filter(|(_, (anchor, _))| anchor.is_some()).last().map_or(0, |(by, _)| by);
            for to in from + 1..=from + last_sum {
                if accepts(&groups[to], &[&[at], &groups[to].1[..]].concat(), at) {
                    groups[to].1.insert(0, at);
                    groups.remove(from);
                    break;
                }
                let later: Vec<_> = groups[to].1.iter().map(|&member| nodes[member].clone()).collect();
                if stages(&[&nodes[at..=at], &later], depth, self.assumed) != [0, 0] {
                    break;
                }
            }
        }
        let build = |(anchor, members): (Option<usize>, Vec<usize>)| match anchor.and_then(|at| plans[at].as_ref()) {
            Some(own) if members.len() > 1 => {
                let bands = members.iter().flat_map(|&at| nodes[at].loops().into_iter().next().zip(plans[at].as_ref()));
                self.one_kernel(bands, depth, own)
            }
            _ => nodes[members[0]].clone(),
        };
        groups.into_iter().map(build).collect()
    }

    /// The plan of a sum, or of a band with no loop inside, if each parallel loop has an axis.
    fn band_plan(&self, node: &Node, depth: usize) -> Option<Plan> {
        let Node::Loop(band) = node else { return None };
        let parallel = Some(node).filter(|node| !has_kernel(node)).map(|_| self.parallel_loops(band, depth))?;
        let plan = (parallel > 0).then(|| self.plan(band, depth, parallel, Level::Host))?;
        (plan.axes.len() == parallel && (plan.sum.is_some() || band.loops().len() == parallel)).then_some(plan)
    }

    fn spans_alike(&self, sum: &Node, other: &Node, depth: usize, count: usize) -> bool {
        let values = |node: &Node, level: usize| -> Set {
            let each = |statement: &Statement| statement.domain.apply(&statement.time[level].to_map());
            let all = statements(std::slice::from_ref(node)).into_iter().map(each).reduce(|all, some| all.union(&some));
            all.expect("a loop holds a statement").intersect_params(self.assumed).coalesce()
        };
        (depth..depth + count).all(|level| {
            let [own, other] = [sum, other].map(|node| values(node, level));
            let overhangs = [other.dim_max(0).sub(&own.dim_max(0)), own.dim_min(0).sub(&other.dim_min(0))];
            overhangs.iter().all(|overhang| overhang.bounds().1.is_some_and(|most| most <= OVERHANG))
        })
    }

    fn is_blockwise(&self, all: &[&Statement], depth: usize, plan: &Plan) -> bool {
        let dependences = Dependences::between(all, depth, self.assumed);
        plan.axes.iter().all(|axis| {
            dependences.is_parallel(
                &all.iter().map(|statement| statement.time[axis.level].floor_div(axis.tile())).collect::<Row>(),
            )
        })
    }

    fn one_kernel<'b>(&mut self, bands: impl Iterator<Item = (&'b Loop, &'b Plan)>, depth: usize, own: &Plan) -> Node {
        let as_map = Plan { axes: own.axes.iter().map(|&axis| Axis { run: 1, ..axis }).collect(), sum: None, ..*own };
        let (mut whole, mut body) = (None, Vec::new());
        for (band, plan) in bands {
            if let Node::Loop(mut kernel) = self.kernel(band, depth, if plan.sum.is_some() { plan } else { &as_map }) {
                body = then_barrier(body);
                body.append(&mut below(&mut kernel, own.axes.len() - 1).body);
                whole = Some(kernel);
            }
        }
        let mut whole = whole.expect("a group has members");
        below(&mut whole, own.axes.len() - 1).body = body;
        Node::Loop(whole)
    }
}

/// Whether `other` can take the blocks of `own`. Two products in one kernel would gain nothing and run out of registers.
fn fits(own: &Plan, other: &Plan) -> bool {
    let levels = |plan: &Plan| plan.axes.iter().map(|axis| axis.level).collect::<Vec<_>>();
    let same_rows = matches!((&own.axes[..], &other.axes[..]), ([own], [other]) if own.tile() == other.tile());
    levels(own) == levels(other) && (other.sum.is_none() || same_rows)
}
