//! A JSCoP file as plain values. Whatever is wrong with it is said of a field, as `statements[1].schedule`.

use anyhow::{Context, Result, anyhow, bail};
use hedra_isl::{Dim, Map, Set, attempt};
use hedra_poly::{BUDGET, Scalar};
use serde_json::Value;

pub const TYPES: [(&str, Scalar); 6] = [
    ("float", Scalar::F32),
    ("double", Scalar::F64),
    ("i8", Scalar::Int(8)),
    ("i16", Scalar::Int(16)),
    ("i32", Scalar::Int(32)),
    ("i64", Scalar::I64),
];

pub struct File {
    pub context: Set,
    pub arrays: Vec<Declared>,
    pub statements: Vec<Listed>,
}

pub struct Declared {
    pub field: String,
    pub name: String,
    pub element: Scalar,
    pub sizes: Vec<String>,
}

#[derive(Clone)]
pub struct Listed {
    pub field: String,
    pub domain: Set,
    pub schedule: Map,
    /// Whether each writes, and its relation.
    pub accesses: Vec<(bool, Map)>,
}

struct Field<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Field<'a> {
    fn get(&self, key: &str) -> Result<Self> {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        Ok(Self { value: self.value.get(key).with_context(|| format!("'{path}' is missing"))?, path })
    }

    fn each<T>(&self, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.as_array().with_context(|| format!("'{}' must be a list", self.path))?;
        items.iter().enumerate().map(|(at, value)| read(Self { path: format!("{}[{at}]", self.path), value })).collect()
    }

    fn text(&self) -> Result<&'a str> {
        self.value.as_str().with_context(|| format!("'{}' must be a string", self.path))
    }

    fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let (text, names) = (self.text()?, choices.iter().map(|choice| choice.0).collect::<Vec<_>>());
        let chosen = choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1);
        chosen.with_context(|| format!("'{}' must be one of {}", self.path, names.join(", ")))
    }

    fn isl<T>(&self, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text()?;
        let read = attempt(BUDGET, || (!text.contains('\0')).then(|| read(text))?).ok().flatten();
        read.ok_or_else(|| anyhow!("'{}' must be {what} in isl's syntax", self.path))
    }
}

impl File {
    pub fn parse(text: &str) -> Result<Self> {
        let value: Value = serde_json::from_str(text).context("not JSON")?;
        let root = Field { path: String::new(), value: &value };
        let context =
            root.get("context")?.isl("a set of parameters", |text| Some(Set::new(text)).filter(Set::is_params))?;
        let arrays = root.get("arrays").map_or(Ok(Vec::new()), |arrays| arrays.each(Declared::parse))?;
        let statements = root.get("statements")?.each(|field| Listed::parse(field, &context))?;
        // A parameter that only gives an array's size need not be found in the model.
        let maps = statements
            .iter()
            .flat_map(|listed| listed.accesses.iter().map(|access| &access.1).chain([&listed.schedule]));
        let sets = maps.map(Map::wrap).chain(statements.iter().map(|listed| listed.domain.clone()));
        let used: Vec<_> = sets.flat_map(|set| set.drop_unused_params().parameter_names()).collect();
        let idle = context.parameter_names().into_iter().enumerate().rev().filter(|(_, name)| !used.contains(name));
        let context = idle.fold(context, |context, (at, _)| context.project_out(Dim::Param, at, 1));
        Ok(Self { context, arrays, statements })
    }
}

impl Declared {
    fn parse(field: Field) -> Result<Self> {
        let size = |size: Field| size.value.as_i64().map_or(size.text().map(String::from), |size| Ok(size.to_string()));
        Ok(Self {
            name: field.get("name")?.text()?.into(),
            element: field.get("type")?.one_of(&TYPES)?,
            sizes: field.get("sizes")?.each(size)?,
            field: field.path,
        })
    }
}

impl Listed {
    fn parse(field: Field, context: &Set) -> Result<Self> {
        let name = field.get("name")?.text()?;
        let declared = |at: &Field, set: Set| match set
            .drop_unused_params()
            .parameter_names()
            .iter()
            .find(|name| !context.parameter_names().contains(name))
        {
            Some(name) => bail!("'{}' uses '{name}', which is not a parameter in 'context'", at.path),
            None => Ok(()),
        };
        let own =
            |text: &str| Some(Set::new(text)).filter(|set| !set.is_params() && set.name().as_deref() == Some(name));
        let domain = field.get("domain")?.isl(&format!("a set of instances of {name}"), own)?;
        declared(&field.get("domain")?, domain.clone())?;
        let function = |at: Field| {
            let own = |map: &Map| map.name(Dim::In) == domain.name() && map.dim(Dim::In) == domain.rank();
            let what = format!("a map from the {} dimensions of {name}", domain.rank());
            let map = at.isl(&what, |text| Some(Map::new(text)).filter(own))?;
            declared(&at, map.wrap()).map(|()| map)
        };
        let access = |at: Field| {
            Ok((at.get("kind")?.one_of(&[("read", false), ("write", true)])?, function(at.get("relation")?)?))
        };
        let (schedule, accesses) = (function(field.get("schedule")?)?, field.get("accesses")?.each(access)?);
        Ok(Self { field: field.path, domain, schedule, accesses })
    }

    pub fn name(&self) -> String {
        self.domain.name().unwrap_or_default()
    }
}
