//! The results as Markdown.

use super::results::{Line, grouped, rounded};

/// A table of times, and one of all else that was measured.
pub fn markdown(lines: &[Line]) -> String {
    let mut text = "| Workload | Peer | Our time | Its time | Ratio |\n".to_owned();
    text += "|---|---|---:|---:|---:|\n";
    text += &rows(lines.iter().filter(|it| it.scaled().is_none()).map(times));

    let workloads = lines.chunk_by(|a, b| a.workload == b.workload);
    let measures = rows(workloads.flat_map(other_measures));
    if !measures.is_empty() {
        text += "\n| Workload | Measure | Ours | Peers |\n|---|---|---:|---|\n";
        text += &measures;
    }
    text
}

fn times(line: &Line) -> [String; 5] {
    [
        line.workload.clone(),
        line.peer_name().to_owned(),
        time(line.ours_ns),
        time(line.peer_ns),
        rounded(line.ratio),
    ]
}

fn time(nanoseconds: f64) -> String {
    let larger = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let unit = larger.into_iter().find(|&(size, _)| nanoseconds >= size);
    let (size, name) = unit.unwrap_or((1.0, "ns"));
    format!("{} {name}", rounded(nanoseconds / size))
}

/// A row for each measure in the lines of one workload. A key that starts with `peer_` has the
/// peer's figure, and any other has ours.
fn other_measures(lines: &[Line]) -> Vec<[String; 4]> {
    let figures = lines.iter().flat_map(|line| {
        line.figures.iter().map(move |(key, &figure)| {
            let (peer, measure) = match key.strip_prefix("peer_") {
                Some(measure) => (Some(line.peer_name()), measure),
                None => (None, key.trim_start_matches("ours_")),
            };
            (description(measure, line), peer, rounded(figure))
        })
    });
    let row = |figures: Vec<(String, Option<&str>, String)>| {
        let ours = figures.iter().find(|(_, peer, _)| peer.is_none());
        let peers = (figures.iter()).filter_map(|(_, peer, it)| Some(format!("{} {it}", (*peer)?)));
        [
            lines[0].workload.clone(),
            figures[0].0.clone(),
            ours.map_or_else(String::new, |(.., figure)| figure.clone()),
            Vec::from_iter(peers).join(", "),
        ]
    };
    let measures = grouped(figures, |(description, ..)| description.clone());
    measures.into_iter().map(row).collect()
}

fn description(measure: &str, line: &Line) -> String {
    match (measure, measure.split_once('_'), line.scaled()) {
        ("bytes", ..) => "bytes of code".to_owned(),
        ("memory_ratio", ..) => "peak memory over the size of a large source, at most".to_owned(),
        ("growth", _, Some(items)) => format!("growth in time with ten times the {items}"),
        (_, Some(("ns", values)), _) => format!("nanoseconds, with {values} values"),
        (_, Some(("executed", values)), _) => {
            format!("instructions executed for each of the input, with {values} values")
        }
        _ => measure.to_owned(),
    }
}

/// A first cell that repeats the one above it is left empty.
fn rows<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let (mut text, mut above) = (String::new(), String::new());
    for mut cells in rows {
        if std::mem::replace(&mut above, cells[0].clone()) == cells[0] {
            cells[0].clear();
        }
        for cell in cells {
            text += if cell.is_empty() { "|" } else { "| " };
            for character in cell.chars() {
                text.extend(r"\`*_~[]<>&|$".contains(character).then_some('\\'));
                text.push(character);
            }
            text += " ";
        }
        text += "|\n";
    }
    text
}
