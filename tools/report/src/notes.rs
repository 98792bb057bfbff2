//! Puts the facts of a model into words.

use crate::{Remark, advice, items, text_of};
use indexmap::IndexMap;
use serde_json::Value;

/// How each verdict starts, what JSON calls it, and the target that it is about.
const VERDICTS: [(&str, &str, &str); 4] = [
    ("nest optimised", "optimised", "cpu"),
    ("nest left as written", "unchanged", "cpu"),
    ("nest mapped to GPU", "optimised", "gpu"),
    ("nest stays on the CPU", "unchanged", "gpu"),
];

fn verdict(remark: &Remark) -> Option<(&'static str, &'static str, &'static str)> {
    VERDICTS.into_iter().find(|(start, ..)| remark.message.starts_with(start))
}

pub fn outcome(remark: &Remark) -> &'static str {
    verdict(remark).map_or(if remark.position.is_none() { "unchanged" } else { "note" }, |(_, outcome, _)| outcome)
}

pub fn is_gain(remark: &Remark) -> bool {
    outcome(remark) == "optimised"
}

pub fn target(remark: &Remark) -> Option<&'static str> {
    verdict(remark).map(|(.., target)| target)
}

fn new_loop(band: &Value) -> String {
    let over = items(&band["over"]).iter().map(Value::to_string).collect::<Vec<_>>().join("+");
    let tile = band["tile"].as_i64();
    let how = match text_of(&band["role"]) {
        "vector" => return tile.map_or(format!("{over} (lanes)"), |lanes| format!("{over} ({lanes} lanes)")),
        "sequential" => None,
        "parallel" | "thread" => Some("threads".into()),
        "block" => Some("blocks".into()),
        other => Some(other.to_string()),
    };
    let details: Vec<_> = tile.map(|size| format!("tiles of {size}")).into_iter().chain(how).collect();
    if details.is_empty() { over } else { format!("{over} ({})", details.join(", ")) }
}

/// Each line of detail, with its label.
pub fn of(remark: &Remark) -> Vec<(&'static str, String)> {
    let (model, mut notes) = (&remark.model, Vec::new());
    let mut orders = IndexMap::<String, Vec<String>>::new();
    for order in items(&model["order"]) {
        let loops = items(&order["loops"]).iter().map(new_loop).collect::<Vec<_>>().join(", ");
        orders.entry(loops).or_default().push(order["line"].to_string());
    }
    for (loops, lines) in orders {
        let (noun, verb) = if lines.len() == 1 { ("line", "runs") } else { ("lines", "run") };
        notes.push(("order", format!("{noun} {} {verb} in loops {loops}", lines.join(", "))));
    }
    if let (Some(read), Some(written)) = (model["bytes"]["read"].as_str(), model["bytes"]["written"].as_str()) {
        notes.push(("bytes", format!("at most {read} in, and {written} out")));
    }
    notes.extend(items(&model["checks"]).iter().map(|check| ("checks", text_of(check).into())));
    let dependence = &model["dependence"];
    if dependence.is_object() && !is_gain(remark) {
        let cause = dependence["array"].as_str().map_or("a variable".into(), |array| format!("'{array}'"));
        let (from, to) = (&dependence["from"], &dependence["to"]);
        let earlier = if from == to { String::new() } else { format!(" of line {from}") };
        notes.push(("blocked", format!("line {to} must wait for an earlier iteration{earlier}, because of {cause}")));
    }
    notes.extend(advice::of(remark).map(|help| ("help", help.into())));
    notes
}
