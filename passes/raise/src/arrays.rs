//! Sorts accesses into arrays, and gives each its cells, its table of rows and its [`crate::shapes`].

use crate::facts::Atom;
use crate::hoist::Hoister;
use crate::nest::{Cell, Kind, Nest, NodeId, Target};
use crate::polynomial::Polynomial;
use crate::polynomial::gcd;
use crate::shapes::Dimension;
use crate::{Raised, Refusal, refuse};
use hedra_isl::{Dim, Map, PwAff, Set};
use hedra_poly::{Array, Declined, Scalar, Storage, Stride};
use indexmap::IndexMap;

const MOST_IN_CELL: i64 = 1 << 24;

#[derive(Default)]
pub struct Layout {
    /// Each with the node of its base and a constant offset from that.
    arrays: IndexMap<String, (NodeId, i64, Array)>,
    /// For each load and store of memory, { counters -> element }.
    pub elements: IndexMap<NodeId, Map>,
    /// For those of an array with cells, the part of the index in the cell that does not depend on data.
    pub indices: IndexMap<NodeId, PwAff>,
    /// The arrays whose cells the inspector measures, each with its accesses.
    pub reached: IndexMap<String, Vec<NodeId>>,
}

/// What tells arrays apart: a base, the offset of the pointer in a table's entries, and the width of an element.
type Key = (usize, Option<i64>, u32);

/// One access, with its subscripts from the innermost.
#[derive(Clone)]
pub struct Use {
    pub node: NodeId,
    pub offset: Polynomial,
    /// The offset in the table of the pointer that it goes through.
    entry: Option<Polynomial>,
    cell: Option<Cell>,
    pub domain: Set,
    pub subscripts: Vec<PwAff>,
}

impl Layout {
    pub fn declare(&self, hoister: &mut Hoister) -> IndexMap<String, Array> {
        let declare = |(name, (base, offset, array)): (&String, &(_, _, Array))| {
            (
                name.clone(),
                Array {
                    base: (array.storage == Storage::Program).then(|| hoister.pointer_plus(*base, *offset)),
                    ..array.clone()
                },
            )
        };
        self.arrays.iter().map(declare).collect()
    }
}

/// Whether accesses of different widths keep to different fields of a record.
fn fields_are_apart(arrays: &[(&Key, &Vec<Use>)]) -> bool {
    let uses =
        || arrays.iter().flat_map(|&(&(.., bits), uses)| uses.iter().map(move |access| (i64::from(bits / 8), access)));
    let moves = uses().flat_map(|(_, access)| access.offset.terms()).filter(|(factors, _)| !factors.is_empty());
    let record = moves.fold(0, |record, (_, coefficient)| gcd(record, coefficient.abs()));
    let clash = |(width, a): (i64, &Use), (other_width, b): (i64, &Use)| {
        let distance = b.offset.constant_term() - a.offset.constant_term();
        let inside = |distance: i64, width| {
            (0..width).contains(&if record == 0 { distance } else { distance.rem_euclid(record) })
        };
        width != other_width && (inside(distance, width) || inside(-distance, other_width))
    };
    uses().all(|a| a.1.cell.is_none() && a.1.entry.is_none() && !uses().any(|b| clash(a, b)))
}

impl Nest {
    fn uses(&self, assumed: &Set) -> IndexMap<Key, Vec<Use>> {
        let mut by_array: IndexMap<Key, Vec<Use>> = IndexMap::new();
        let apart = |address: &Polynomial| {
            let base = self.base_of(address).expect("an address has a base");
            (base, address.sub(&Polynomial::atom(base)).expect("the base is a term"))
        };
        for node in self.needed_accesses() {
            let (Kind::Load(target) | Kind::Store(target)) = &self.nodes[node].kind else { continue };
            let Target::Memory { address, cell, .. } = target else { continue };
            let ((mut base, offset), mut entry, mut field) = (apart(address), None, None);
            if let Atom::Row(address) = &self.facts.atoms[base] {
                let (table, offset) = apart(address);
                let size = offset
                    .terms()
                    .filter(|(factors, _)| !factors.is_empty())
                    .fold(0, |size, (_, bytes)| gcd(size, bytes.abs()));
                field = Some(offset.constant_term().rem_euclid(size));
                (base, entry) = (table, field.and_then(|field| offset.sub(&Polynomial::constant(field))));
            }
            let domain = self.place_of(node).domain.intersect_params(assumed);
            let access = Use { node, offset, entry, cell: cell.clone(), domain, subscripts: Vec::new() };
            by_array.entry((base, field, self.nodes[node].scalar.bits())).or_default().push(access);
        }
        by_array
    }

    /// Narrows `assumed` where a stride is taken to be that of dense rows.
    pub fn lay_out(&mut self, assumed: &mut Set) -> Raised<Layout> {
        let mut by_array = self.uses(assumed);
        // Arrays of indices are declared before those that they index.
        by_array.sort_by_key(|_, uses| uses.iter().any(|access| matches!(access.cell, Some(Cell::Inspected { .. }))));
        let mut layout = Layout::default();
        for (&(atom, field, _), uses) in &by_array {
            let Atom::Base(base) = self.facts.atoms[atom] else { unreachable!("tables have one level") };
            let (name, mut uses) = (self.facts.fresh_name(&self.source_name(base), "A"), uses.clone());
            let typed = uses.iter().map(|access| self.nodes[access.node].scalar).max_by_key(|scalar| scalar.is_float());
            let mut array = Array::allocated(Storage::Program, typed.expect("an array has a use"), Vec::new());

            let relatives: Vec<_> = by_array
                .iter()
                .filter(|((other, other_field, _), _)| (*other, *other_field) == (atom, field))
                .collect();
            let store = relatives
                .iter()
                .flat_map(|(_, uses)| *uses)
                .find(|access| matches!(self.nodes[access.node].kind, Kind::Store(_)));
            if let Some(store) = store.filter(|_| relatives.len() > 1 || self.has_swapped_fields(Some(atom))) {
                if !fields_are_apart(&relatives) {
                    return refuse(self.nodes[store.node].location, Declined::MixedElementTypes(name));
                }
                array.record = Some(atom as i64);
            }

            self.assume_dense_rows(&mut uses, array.element, assumed);
            let mut dimensions = self.shape(&mut uses, array.element.bytes())?;
            self.assume_conforming(&uses, assumed);
            let mut first = 0;
            let is_reached = uses.iter().any(|access| matches!(access.cell, Some(Cell::Reached)));
            if let Some(access) = uses.iter().find(|access| matches!(access.cell, Some(Cell::Inspected { .. }))) {
                let indexed_by = self.index_array(&uses, &layout).filter(|_| field.is_none());
                array.indexed_by = Some(indexed_by.ok_or(Refusal {
                    location: self.nodes[access.node].location,
                    reason: Declined::DataDependentSubscript,
                })?);
                layout.indices.extend(uses.iter().map(|access| (access.node, self.space.constant(0))));
            }
            if is_reached {
                // Beside the gather, such a store would keep loops in order that the nest inside may find parallel.
                let gathers_in = |loops: &[usize]| {
                    uses.iter().any(|access| access.cell.is_some() && self.place_of(access.node).loops == loops)
                };
                let mut stores = uses.iter().filter(|access| access.cell.is_none() && self.is_effect(access.node));
                if let Some(store) = stores.find(|store| {
                    self.place_of(store.node).loops.len() > 1 && gathers_in(&self.place_of(store.node).loops)
                }) {
                    return refuse(self.nodes[store.node].location, Declined::DataDependentSubscript);
                }
                // Where it is written, different subscripts must mean different bytes, so a cell is a whole row.
                for access in &mut uses {
                    let zero = self.space.constant(0);
                    let index = if store.is_some() { std::mem::replace(&mut access.subscripts[0], zero) } else { zero };
                    layout.indices.insert(access.node, index);
                }
                layout.reached.insert(name.clone(), uses.iter().map(|access| access.node).collect());
            }
            if !is_reached && array.indexed_by.is_none() && uses.iter().any(|access| access.cell.is_some()) {
                (first, array.cell) = self.make_cells(&mut uses, field.is_none(), &mut layout)?;
                dimensions.remove(0);
            } else if uses.iter().all(|access| access.subscripts[0].as_constant() == Some(0)) {
                uses.iter_mut().for_each(|access| drop(access.subscripts.remove(0)));
                dimensions.remove(0);
            }
            let mut entries: Vec<_> =
                uses.iter().flat_map(|access| Some(Use { offset: access.entry.clone()?, ..access.clone() })).collect();
            if !entries.is_empty() {
                // An entry may be a record, such as a vector's three pointers.
                let moves = entries.iter().flat_map(|entry| entry.offset.terms());
                let size = moves.fold(0, |size, (_, bytes)| gcd(size, bytes.abs()));
                let mut table = self.shape(&mut entries, size)?;
                let unused = usize::from(entries.iter().all(|entry| entry.subscripts[0].as_constant() == Some(0)));
                uses.iter_mut()
                    .zip(entries)
                    .for_each(|(access, mut entry)| access.subscripts.extend(entry.subscripts.drain(unused..)));
                array.table_rank = table.len() - unused;
                dimensions.extend(table.drain(unused..));
            }
            for access in &uses {
                let element = Map::from_outputs(&self.space, access.subscripts.iter().rev());
                layout.elements.insert(access.node, element.named(Dim::Out, &name));
            }
            if self.leads_to_temporary(base) {
                let is_plain = matches!(self.nodes[base].kind, Kind::Temporary)
                    && store.is_some()
                    && relatives.len() == 1
                    && field.is_none()
                    && !is_reached
                    && !array.has_cells();
                if !is_plain || self.assume_inside_rows(&uses, &dimensions, assumed).is_none() {
                    return self.unsupported("this shape of array in memory that the nest allocates");
                }
                layout.arrays.insert(
                    name,
                    (base, 0, Array::allocated(Storage::Nest, array.element, vec![None; dimensions.len()])),
                );
                continue;
            }
            array.strides = dimensions.iter().rev().map(|dimension| self.stride(dimension)).collect();
            layout.arrays.insert(name, (base, field.unwrap_or(first * array.element.bytes()), array));
        }
        Ok(layout)
    }

    /// The one array whose values, times one stride, give every use its offset. The nest must not write it.
    fn index_array(&mut self, uses: &[Use], layout: &Layout) -> Option<(String, Stride)> {
        let source = |access: &Use| match &access.cell {
            Some(Cell::Inspected { load, scale }) => Some((layout.elements.get(load)?.name(Dim::Out)?, scale.clone())),
            _ => None,
        };
        let (name, scale) =
            source(&uses[0]).filter(|first| uses.iter().all(|access| source(access).as_ref() == Some(first)))?;
        let mut accesses = layout.elements.iter().filter(|(_, element)| element.name(Dim::Out).as_ref() == Some(&name));
        let is_plain = |(&node, _): (&NodeId, _)| {
            matches!(self.nodes[node].kind, Kind::Load(_)) && self.place_of(node).guard.is_none()
        };
        let (index, (factors, bytes)) = (&layout.arrays[&name].2, scale.terms().next()?);
        (accesses.all(is_plain) && !index.has_cells() && !index.element.is_float())
            .then(|| (name, self.stride(&Dimension { factors: factors.clone(), bytes })))
    }

    /// Makes the innermost dimension a cell. Returns the subscript at which that starts, and how many elements it has.
    fn make_cells(&self, uses: &mut [Use], may_shift: bool, layout: &mut Layout) -> Raised<(i64, i64)> {
        let (mut first, mut last) = (0, 1);
        for access in uses.iter() {
            let lowest = if may_shift { -MOST_IN_CELL } else { 0 };
            let bounds = access.subscripts[0].intersect_domain(&access.domain).bounds();
            let Some((least, greatest)) =
                bounds.0.zip(bounds.1).filter(|&(least, greatest)| least >= lowest && greatest < MOST_IN_CELL)
            else {
                return refuse(self.nodes[access.node].location, Declined::DataDependentSubscript);
            };
            (first, last) = (first.min(least), last.max(greatest + self.bounded_elements(access.node)));
        }
        layout.indices.extend(uses.iter_mut().map(|access| (access.node, access.subscripts.remove(0).offset(-first))));
        Ok((first, last - first + 1))
    }

    /// A Fortran descriptor gives even its first dimension a stride in bytes. That is nearly always the element's.
    fn assume_dense_rows(&mut self, uses: &mut [Use], element: Scalar, assumed: &mut Set) {
        let dimensions = self.dimensions(uses, element.bytes());
        let varies_densely = |access: &Use| {
            access.offset.terms().any(|(factors, _)| matches!(factors[..], [atom] if self.atom_varies(atom)))
        };
        let Some(Dimension { factors, bytes: 1 }) = dimensions.get(1).filter(|_| element.bytes() > 1) else { return };
        let Some((atom, stride)) =
            (if let [atom] = factors[..] { self.function_of(atom).map(|stride| (atom, stride)) } else { None })
        else {
            return;
        };
        // Dense accesses beside it mean that it is the second dimension's, unless the program tested it first.
        let is_dense = stride.eq_set(&self.space.constant(element.bytes()));
        if uses.iter().any(|access| varies_densely(access) && !access.domain.is_subset(&is_dense)) {
            return;
        }
        let dense: Option<Vec<_>> = uses.iter().map(|access| access.offset.with_value(atom, element.bytes())).collect();
        if let Some(dense) = dense {
            uses.iter_mut().zip(dense).for_each(|(access, offset)| access.offset = offset);
            *assumed = assumed.intersect(&is_dense.params());
        }
    }

    /// Where a stride was loaded from, in its descriptor. Inner dimensions come first there.
    pub fn place_in_descriptor(&self, factors: &[usize]) -> Option<i64> {
        let [name] = &self.function_of(*factors.first()?)?.domain().parameter_names()[..] else { return None };
        let stride = Some(&self.nodes[self.facts.parameters[name]]).filter(|stride| stride.scalar == Scalar::I64)?;
        let field = |kind: &Kind| if let Kind::Outer(value) = kind { self.fields.get(value).copied() } else { None };
        let Kind::Load(Target::Memory { address, .. }) = &stride.kind else { return field(&stride.kind) };
        let Atom::Base(base) = self.facts.atoms[self.base_of(address)?] else { return None };
        Some(address.constant_term() + field(&self.nodes[base].kind).unwrap_or(0))
    }

    fn stride(&mut self, dimension: &Dimension) -> Stride {
        let name = |&atom: &usize| {
            let function = self.function_of(atom).expect("a stride has no base in it");
            let is_itself = |name: &String| function.is_equal(&PwAff::parameter(name).on(&self.space));
            let itself = function.domain().parameter_names().into_iter().find(is_itself);
            itself.unwrap_or_else(|| {
                let node = self.value(function.clone());
                self.parameter_name(node)
            })
        };
        Stride { bytes: dimension.bytes, factors: dimension.factors.iter().map(name).collect() }
    }
}
