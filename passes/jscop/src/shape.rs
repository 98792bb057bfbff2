//! Array shapes. The model has byte strides, and a file has sizes: `8*n, 8` is `["*", "%n"]`.

use crate::file::Declared;
use anyhow::{Result, ensure};
use hedra_isl::{Dim, Map, Set};
use hedra_poly::{Array, Stride};

/// A common space in which the model's and a file's subscripts of one array can be compared.
pub struct Shape {
    pub array: Array,
    pub from_model: Map,
    pub from_file: Map,
}

fn elements(name: &str, rank: usize) -> Set {
    Set::new("{ [] }").add_dims(Dim::Out, rank).named(name)
}

/// Whether subscripts and strides alone say where each element is.
pub fn is_plain(array: &Array) -> bool {
    array.table_rank == 0 && !array.has_cells() && array.record.is_none()
}

/// { element -> [its offset in elements] }
fn flattened(name: &str, steps: &[i64]) -> Map {
    let space = elements(name, steps.len());
    let offset =
        steps.iter().enumerate().fold(space.constant(0), |sum, (at, &step)| sum.add(&space.coordinate(at).scale(step)));
    Map::from_outputs(&space, [&offset]).named(Dim::Out, name)
}

/// How many of `inner` make `outer`.
fn ratio(outer: &Stride, inner: &Stride) -> String {
    let mut factors = outer.factors.clone();
    let mut cancel = |factor| factors.iter().position(|own| own == factor).map(|at| factors.remove(at)).is_some();
    if outer.bytes % inner.bytes != 0 || !inner.factors.iter().all(&mut cancel) {
        return format!("({outer} / {inner})");
    }
    let count = Some(outer.bytes / inner.bytes).filter(|&count| count > 1 || factors.is_empty());
    let parts: Vec<_> = count.iter().map(i64::to_string).chain(factors.iter().map(|name| format!("%{name}"))).collect();
    if parts.len() == 1 { parts.concat() } else { format!("({})", parts.join(" * ")) }
}

impl Shape {
    /// As it is exported: a program's array has a last dimension of single elements, even if the nest never steps there.
    pub fn of(name: &str, array: &Array) -> Self {
        let (mut array, space) = (array.clone(), elements(name, array.rank()));
        let mut from_model = space.identity();
        if array.base.is_some() && (array.rank() == 0 || !array.has_dense_rows()) {
            array.strides.push(Stride { bytes: array.element.bytes(), factors: Vec::new() });
            from_model = from_model.flat_range_product(&space.constant(0).to_map()).named(Dim::Out, name);
        }
        Self { from_file: elements(name, array.rank()).identity(), from_model, array }
    }

    pub fn sizes(&self) -> Vec<String> {
        let Array { strides, sizes, .. } = &self.array;
        let outermost = strides.first().map(|_| "*".to_string());
        let inner = strides.windows(2).map(|pair| ratio(&pair[0], &pair[1]));
        let own = sizes.iter().map(|size| size.map_or("*".into(), |size| size.to_string()));
        outermost.into_iter().chain(inner).chain(own).collect()
    }

    /// For an array that a file declares too. Where all sizes are constants the two may cut it up differently.
    pub fn agreed(name: &str, array: &Array, declared: &Declared) -> Result<Self> {
        let (own, Declared { field, sizes, element, .. }) = (Self::of(name, array), declared);
        let constant = |stride: &Stride| stride.factors.is_empty().then_some(stride.bytes);
        // Polly counts in bytes where a block move works on an array.
        if let Some(steps) = array.strides.iter().map(constant).collect::<Option<Vec<_>>>()
            && (element.bytes(), sizes.len()) == (1, 1)
            && array.element.bytes() > 1
            && array.base.is_some()
            && is_plain(array)
        {
            let bytes =
                Map::new(format_args!("{{ [first] -> [byte] : 0 <= byte - first < {} }}", array.element.bytes()));
            let from_model = flattened(name, &steps).then(&bytes.named(Dim::In, name).named(Dim::Out, name));
            return Ok(Self { array: array.clone(), from_model, from_file: elements(name, 1).identity() });
        }
        ensure!(*element == array.element, "'{field}.type' is not that of '{name}', which holds {}", array.element);
        let (wanted, bytes) = (own.sizes(), element.bytes());
        let step =
            |stride: &Stride| (stride.factors.is_empty() && stride.bytes % bytes == 0).then_some(stride.bytes / bytes);
        let steps: Option<Vec<_>> = array.strides.iter().map(step).collect();
        let file_step = |at: usize| {
            sizes[at + 1..]
                .iter()
                .try_fold(1i64, |step, size| step.checked_mul(size.parse().ok().filter(|&size| size > 0)?))
        };
        let file_steps: Option<Vec<_>> = (0..sizes.len()).map(file_step).collect();
        if let (Some(steps), Some(file_steps)) = (steps, file_steps)
            && array.base.is_some()
            && is_plain(array)
            && sizes.get(1..) != wanted.get(1..)
        {
            let array = Array { strides: vec![Stride { bytes, factors: Vec::new() }], ..own.array };
            return Ok(Self { array, from_model: flattened(name, &steps), from_file: flattened(name, &file_steps) });
        }
        // Polly writes a size as its own analysis prints it, so only numbers can be compared.
        let agree = |(a, b): (&String, &String)| a.parse::<i64>().ok() == b.parse().ok();
        let fits = sizes.len() == wanted.len() && sizes.iter().zip(&wanted).skip(1).all(agree);
        ensure!(fits, "'{field}.sizes' does not fit '{name}', whose sizes are {wanted:?}");
        Ok(own)
    }
}
