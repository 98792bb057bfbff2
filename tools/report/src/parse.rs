//! Reads MLIR's diagnostics, and joins each verdict on a nest to the description of its model.

use crate::{Remark, notes, text_of};
use indexmap::IndexMap;
use serde_json::Value;
use std::collections::VecDeque;

/// The remarks, and the lines that belong to none.
pub fn remarks(stderr: &str) -> (Vec<Remark>, String) {
    let (mut found, mut rest) = (Vec::<Remark>::new(), String::new());
    let (mut lines, mut continues) = (stderr.lines().peekable(), false);
    while let Some(line) = lines.next() {
        // A quoted source line can look like anything, but has a caret below it.
        if lines.next_if(|next| next.trim() == "^").is_some() {
            continues = false;
        } else if let Some(remark) = header(line) {
            found.push(remark);
            continues = true;
        } else if let Some(last) = found.last_mut().filter(|_| continues && line.starts_with(' ')) {
            last.message.extend(["\n", line]);
        } else {
            rest.extend([line, "\n"]);
        }
    }
    (with_models(found), rest)
}

fn header(line: &str) -> Option<Remark> {
    line.match_indices(": remark: ").find_map(|(at, separator)| {
        let (rest, column) = line[..at].rsplit_once(':')?;
        let (file, row) = rest.rsplit_once(':')?;
        let (position, message) =
            (Some((row.parse().ok()?, column.parse().ok()?)), line[at + separator.len()..].into());
        Some(Remark { file: file.into(), position, message, model: Value::Null })
    })
}

/// Copies of one source nest, inlined or instantiated, are described in the order in which they are lowered.
fn with_models(remarks: Vec<Remark>) -> Vec<Remark> {
    let (mut originals, mut models) = (IndexMap::new(), IndexMap::<_, VecDeque<Value>>::new());
    let mut verdicts = Vec::new();
    for mut remark in remarks {
        let described = remark.message.strip_prefix("model: ").and_then(|json| serde_json::from_str(json).ok());
        let Some(mut model) = described.filter(Value::is_object) else {
            let target = notes::target(&remark).map(|target| (remark.place(), target.to_string()));
            remark.model = target.and_then(|key| models.get_mut(&key)?.pop_front()).unwrap_or_default();
            verdicts.push(remark);
            continue;
        };
        let nest = (remark.place(), text_of(&model["nest"]).to_string());
        if let Some(target) = model["target"].as_str().map(String::from) {
            for key in ["before", "bytes"] {
                model[key] = originals.get(&nest).map_or(Value::Null, |original: &Value| original[key].clone());
            }
            models.entry((nest.0, target)).or_default().push_back(model);
        } else {
            originals.insert(nest, model);
        }
    }
    for unchanged in verdicts.iter_mut().filter(|it| it.model.is_object() && !notes::is_gain(it)) {
        for key in ["order", "checks", "bytes", "after"] {
            unchanged.model[key] = Value::Null;
        }
    }
    verdicts
}
