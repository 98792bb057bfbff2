//! One page with no script and no outside resource: each file's source, and beside it a card for each nest.

use crate::{Remark, Report, items, notes, printable, svg};
use std::fmt::{self, Display, Write};

/// Text that stays text inside an element or a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

impl Report {
    pub fn html(&self) -> String {
        let mut page = String::new();
        self.write_page(&mut page).expect("a string takes any text");
        page
    }

    fn write_page(&self, page: &mut String) -> fmt::Result {
        let names = self.sources.keys().cloned().collect::<Vec<_>>().join(", ");
        let count = |outcome| self.remarks.iter().filter(|remark| notes::outcome(remark) == outcome).count();
        writeln!(
            page,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>Hedra: {}</title>\n<style>\n{}</style>\n\
             {}\n<h1>Hedra report</h1>\n<p><b class=\"optimised\">{} optimised</b> <b class=\"unchanged\">{} unchanged</b> \
             Loops are numbered as in the source, from the outermost.</p>",
            Escaped(&names),
            include_str!("page.css"),
            svg::ARROWHEAD,
            count("optimised"),
            count("unchanged"),
        )?;
        for (file, lines) in &self.sources {
            let remarks: Vec<_> = self.remarks.iter().enumerate().filter(|(_, remark)| remark.file == *file).collect();
            writeln!(page, "<h2>{}</h2>\n<div class=\"file\">", Escaped(file))?;
            source(page, lines, &remarks)?;
            writeln!(page, "<div class=\"nests\">")?;
            if remarks.is_empty() {
                writeln!(page, "<p>No loops were found.</p>")?;
            }
            remarks.into_iter().try_for_each(|(number, remark)| card(page, number, remark))?;
            writeln!(page, "</div>\n</div>")?;
        }
        writeln!(page, "</html>")
    }
}

/// Each line of a nest is shaded and leads to its card. A gain shows over a refusal.
fn source(page: &mut String, lines: &[Vec<u8>], remarks: &[(usize, &Remark)]) -> fmt::Result {
    let mut marks = vec![None::<(usize, &Remark)>; lines.len() + 1];
    for &(number, remark) in remarks {
        let last = remark.model["last_line"].as_u64().map_or(0, |line| line as usize).max(remark.line());
        for mark in marks.iter_mut().take(last + 1).skip(remark.line()) {
            if mark.is_none_or(|(_, other)| !notes::is_gain(other) && notes::is_gain(remark)) {
                *mark = Some((number, remark));
            }
        }
    }
    write!(page, "<pre class=\"source\">")?;
    for (line, mark) in lines.iter().zip(&marks[1..]) {
        let text = printable(line);
        match mark {
            Some((number, remark)) => {
                writeln!(page, "<a class=\"{}\" href=\"#nest{number}\">{}</a>", notes::outcome(remark), Escaped(&text))?
            }
            None => writeln!(page, "<span>{}</span>", Escaped(&text))?,
        }
    }
    writeln!(page, "</pre>")
}

fn card(page: &mut String, number: usize, remark: &Remark) -> fmt::Result {
    let (model, outcome) = (&remark.model, notes::outcome(remark));
    let line = Some(remark.line()).filter(|&line| line > 0).map(|line| format!("Line {line}"));
    let title = [line, model["function"].as_str().map(String::from)].into_iter().flatten().collect::<Vec<_>>();
    writeln!(page, "<section id=\"nest{number}\">\n<h3 class=\"{outcome}\">{}</h3>", Escaped(&title.join(" in ")))?;
    writeln!(page, "<p class=\"verdict\">{}</p>\n<dl>", Escaped(&remark.message))?;
    for (label, note) in notes::of(remark) {
        writeln!(page, "<dt>{label}</dt><dd>{}</dd>", Escaped(&note))?;
    }
    writeln!(page, "</dl>\n<div class=\"pictures\">")?;
    items(&model["pictures"]).iter().try_for_each(|picture| svg::figure(page, picture))?;
    writeln!(page, "</div>")?;
    for (key, title) in [("before", "Loops before"), ("after", "Loops after")] {
        if let Some(loops) = model[key].as_str() {
            writeln!(page, "<details open><summary>{title}</summary><pre>{}</pre></details>", Escaped(loops))?;
        }
    }
    writeln!(page, "</section>")
}
