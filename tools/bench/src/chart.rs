//! The last compiler's speed-up over the best of the others, as a bar for each program on a logarithmic scale.

use crate::table::Row;
use std::fmt::Write;

const LABELS: f64 = 150.0;
const BARS: f64 = 520.0;
const LINE: f64 = 18.0;
const TOP: f64 = 48.0;

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{words}</text>\n")
}

pub fn svg(compilers: &[&str], rows: &[Row]) -> Result<String, std::fmt::Error> {
    let measured = rows.iter().filter_map(|row| Some((row.program.as_str(), row.over_the_best()?)));
    let mut bars: Vec<_> = measured.filter(|(_, ratio)| ratio.is_normal()).collect();
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let powers = || bars.iter().map(|(_, ratio)| ratio.log2());
    let (least, most) = (powers().fold(-1.0, f64::min).floor(), powers().fold(1.0, f64::max).ceil());
    let x = |power: f64| LABELS + BARS * (power - least) / (most - least);
    let (width, bottom) = (LABELS + BARS + 60.0, TOP + LINE * bars.len() as f64);

    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{}\" font-family=\"sans-serif\" \
         font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
        bottom + 10.0
    );
    if let [others @ .., last] = compilers {
        svg += &text(width / 2.0, 18.0, "middle", &format!("{last}: speed-up over the best of {}", others.join(", ")));
    }
    for power in (least as i32..=most as i32).map(f64::from) {
        let colour = if power == 0.0 { "black" } else { "#ddd" };
        writeln!(svg, "<path d=\"M{:.1} {TOP}V{bottom}\" stroke=\"{colour}\"/>", x(power))?;
        svg += &text(x(power), TOP - 6.0, "middle", &format!("{}x", power.exp2()));
    }
    for (line, (program, ratio)) in bars.iter().enumerate() {
        let (y, end) = (TOP + LINE * (line as f64 + 0.5), x(ratio.log2()));
        let colour = if *ratio < 1.0 { "#d55e00" } else { "#0072b2" };
        writeln!(svg, "<path d=\"M{:.1} {y}H{end:.1}\" stroke=\"{colour}\" stroke-width=\"12\"/>", x(0.0))?;
        svg += &text(LABELS - 8.0, y + 4.0, "end", program);
        svg += &text(end.max(x(0.0)) + 4.0, y + 4.0, "start", &format!("{ratio:.2}"));
    }
    Ok(svg + "</svg>\n")
}
