//! Draws a plane through an iteration space: instances as dots or solid cells, coloured by tile, and dependences.

use crate::{html::Escaped, items, text_of};
use serde_json::Value;
use std::fmt::{self, Write};

pub const ARROWHEAD: &str = "<svg width=\"0\" height=\"0\" style=\"position: absolute\"><marker id=\"arrowhead\" \
    viewBox=\"0 0 6 6\" refX=\"6\" refY=\"3\" markerWidth=\"5\" markerHeight=\"5\" orient=\"auto\">\
    <path d=\"M0 0L6 3L0 6z\"/></marker></svg>";

/// In pixels: the room for the axes, the side of the plane, and a dot's radius.
const MARGIN: f64 = 44.0;
const SIDE: f64 = 300.0;
const RADIUS: f64 = 4.0;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

/// Tile 0 stands for none. The golden angle keeps tiles with near numbers apart.
fn colour(tile: f64) -> String {
    if tile == 0.0 { "#8c959f".into() } else { format!("hsl({:.0} 65% 58%)", (tile * 137.5 + 75.0) % 360.0) }
}

pub fn figure(page: &mut String, picture: &Value) -> fmt::Result {
    let points: Vec<_> = items(&picture["points"]).iter().map(|it| [0, 1, 2, 3].map(|at| number(&it[at]))).collect();
    let [columns, rows] = [0, 1].map(|axis| points.iter().fold(0.0, |most, point| point[axis].max(most)) + 1.0);
    let (lines, is_solid) = (items(&picture["lines"]), picture["solid"] == true);
    let cell = SIDE / columns.max(rows).max(10.0);
    // The statements of one iteration lie one below another.
    let centre = |&[column, row, line, _]: &[f64; 4]| {
        (MARGIN + cell * (column + 0.5), MARGIN + cell * (row + (line + 0.5) / lines.len() as f64))
    };
    let (width, height) = (MARGIN + SIDE + 6.0, MARGIN + cell * rows + 6.0);
    writeln!(page, "<figure><svg role=\"img\" width=\"{width}\" height=\"{height:.0}\">")?;
    axes(page, picture, cell, [columns, rows])?;
    if is_solid {
        for run in points.chunk_by(|a, b| (a[0] + 1.0, a[1], a[3]) == (b[0], b[1], b[3])) {
            let ([column, row, _, tile], length) = (run[0], cell * run.len() as f64);
            let (x, y, fill) = (MARGIN + cell * column, MARGIN + cell * row, colour(tile));
            write!(
                page,
                "<path d=\"M{x:.2} {y:.2}h{length:.2}v{cell:.2}H{x:.2}z\" fill=\"{fill}\" shape-rendering=\"crispEdges\"/>"
            )?;
        }
    }
    for point in points.iter().filter(|_| !is_solid) {
        let (x, y) = centre(point);
        write!(page, "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{RADIUS}\" fill=\"{}\"/>", colour(point[3]))?;
    }
    for arrow in items(&picture["arrows"]) {
        let [Some((x1, y1)), Some((x2, y2))] = [0, 1].map(|end| points.get(number(&arrow[end]) as usize).map(centre))
        else {
            continue;
        };
        let short = RADIUS / (x2 - x1).hypot(y2 - y1).max(2.0 * RADIUS);
        let (dx, dy) = ((x2 - x1) * short, (y2 - y1) * short);
        write!(
            page,
            "<line x1=\"{:.1}\" y1=\"{:.1}\" x2=\"{:.1}\" y2=\"{:.1}\"/>",
            x1 + dx,
            y1 + dy,
            x2 - dx,
            y2 - dy
        )?;
    }

    let mut caption = format!("Line {}", lines.iter().map(Value::to_string).collect::<Vec<_>>().join(" above line "));
    items(&picture["where"]).iter().for_each(|fact| caption.extend([", ", text_of(fact)]));
    let key = match (is_solid, items(&picture["arrows"]).is_empty()) {
        (true, _) => "",
        (false, true) => " No value flows within this plane.",
        (false, false) => " Arrows lead from a write to its reads.",
    };
    let tiles = if points.iter().any(|point| point[3] > 0.0) { " Each colour is a tile." } else { "" };
    writeln!(page, "</svg>\n<figcaption>{}.{key}{tiles}</figcaption></figure>", Escaped(&caption))
}

/// The last axis runs across, and the one before it down.
fn axes(page: &mut String, picture: &Value, cell: f64, counts: [f64; 2]) -> fmt::Result {
    for ((axis, count), across) in items(&picture["axes"]).iter().rev().zip(counts).zip([true, false]) {
        let mut label = |along: f64, away: f64, text: String| {
            let (x, y, turn) = if across { (MARGIN + along, away, 0) } else { (-MARGIN - along, away, -90) };
            write!(page, "<text x=\"{x:.0}\" y=\"{y:.0}\" transform=\"rotate({turn})\">{text}</text>")
        };
        label(cell * count / 2.0, 16.0, format!("loop {}", number(&axis["loop"])))?;
        for at in (0..count as u32).step_by((SIDE / 10.0 / cell).round() as usize * 2).map(f64::from) {
            let value = number(&axis["first"]) + at * number(&picture["step"]);
            label(cell * (at + 0.5), MARGIN - 6.0, value.to_string())?;
        }
    }
    Ok(())
}
