//! `cargo xtask bench-report`: turns saved runs into the tables and the chart of
//! `docs/performance.md`.

mod chart;
mod results;
mod tables;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::workspace_root;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";
/// The page's tables are between these two lines.
const START: &str = "<!-- Written by `cargo xtask bench-report`. -->";
const END: &str = "<!-- End of what it writes. -->";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files with the output of `cargo xtask bench --json`, each of one run or several.
    #[arg(required = true)]
    runs: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut samples = Vec::new();
    for path in &args.runs {
        let read = || results::parse(&fs::read_to_string(path)?);
        samples.extend(read().with_context(|| format!("cannot read {}", path.display()))?);
    }
    let lines = results::medians(&samples);
    let tables = tables::markdown(&lines);

    let (page, chart) = (workspace_root().join(PAGE), workspace_root().join(CHART));
    fs::write(&page, with_tables(&fs::read_to_string(&page)?, &tables)?)?;
    fs::write(chart, chart::svg(&lines))?;
    print!("{tables}");
    eprintln!("Wrote {CHART}, and these tables in {PAGE}");
    Ok(())
}

fn with_tables(page: &str, tables: &str) -> Result<String> {
    let parts =
        (page.split_once(START)).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) =
        parts.with_context(|| format!("{PAGE} needs the line {START}, and later {END}"))?;
    Ok(format!("{before}{START}\n\n{tables}\n{END}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<results::Line> {
        results::medians(&results::parse(text).unwrap())
    }

    #[test]
    fn the_tables_have_the_median_of_each_column() {
        // The ratios of `straight` are 2, 3 and 1.5, and its times' medians would give 3.
        let runs = r#"
            {"workload": "straight", "peer": "dynasm", "peer_ns": 2, "ours_ns": 1}
            {"workload": "wasm", "peer": "winch", "peer_ns": 1e8, "ours_ns": 5e7, "ours_bytes": 1200, "peer_bytes": 3400500}
            {"workload": "straight", "peer": "vixl", "peer_ns": 12.5, "ours_ns": 1}
            {"workload": "straight", "peer": "dynasm", "peer_ns": 3, "ours_ns": 1}
            {"workload": "straight", "peer": "dynasm", "peer_ns": 9, "ours_ns": 6}
            {"workload": "wasm", "peer": "winch", "peer_ns": 2e8, "ours_ns": 5e7, "ours_bytes": 1200, "peer_bytes": 3400500}
            {"workload": "scaling", "peer": "fewer-literals", "peer_ns": 10, "ours_ns": 11, "growth": 11}
        "#;
        let expected = "\
| Workload | Peer | Our time | Its time | Ratio |
|---|---|---:|---:|---:|
| straight | dynasm | 1.00 ns | 3.00 ns | 2.00 |
| | VIXL | 1.00 ns | 12.5 ns | 12.5 |
| wasm | Winch | 50.0 ms | 150 ms | 3.00 |

| Workload | Measure | Ours | Peers |
|---|---|---:|---|
| wasm | bytes of code | 1,200 | Winch 3,400,500 |
| scaling | growth in time with ten times the literals | 11.0 | |
";
        assert_eq!(tables::markdown(&lines(runs)), expected);
        let from_windows = format!("\u{feff}{}", runs.replace('\n', "\r\n"));
        assert_eq!(tables::markdown(&lines(&from_windows)), expected);
    }

    #[test]
    fn bars_go_from_the_line_of_one_on_a_log_scale() {
        let chart = chart::svg(&lines(
            r#"{"workload": "a", "peer": "p", "peer_ns": 4, "ours_ns": 1}
               {"workload": "b", "peer": "p", "peer_ns": 1, "ours_ns": 2}
               {"workload": "c", "peer": "floor", "peer_ns": 1, "ours_ns": 2}"#,
        ));
        let number = |class: &str, attribute: &str| -> f64 {
            let mut elements = (chart.lines()).filter(|it| it.contains(&format!("\"{class}\"")));
            let (element, None) = (elements.next().unwrap(), elements.next()) else {
                panic!("several elements are {class}");
            };
            let (_, rest) = element.split_once(&format!(" {attribute}=\"")).unwrap();
            rest.split_once('"').unwrap().0.parse().unwrap()
        };
        let (one, doubling) = (number("one", "x1"), number("slower", "width"));
        assert!(doubling > 50.0);
        assert_eq!(number("faster", "x"), one);
        assert!((number("faster", "width") - 2.0 * doubling).abs() <= 2.0);
        assert_eq!(number("slower", "x") + doubling, one);
    }

    #[test]
    fn names_stay_text() {
        let lines = lines(r#"{"workload": "<a>", "peer": "b|*&", "peer_ns": 1, "ours_ns": 1}"#);
        let chart = chart::svg(&lines);
        assert!(chart.contains("&lt;a&gt;") && chart.contains("b|*&amp;"));
        assert!(tables::markdown(&lines).contains(r"| \<a\> | b\|\*\& |"));
    }

    #[test]
    fn what_is_no_result_is_refused() {
        for (text, cause) in [
            ("\n", "no results"),
            ("\nworkload peer", "line 2"),
            (r#"{"workload": "a", "peer": "b", "peer_ns": 1}"#, "ours_ns"),
            (
                r#"{"workload": "a", "peer": "b", "peer_ns": 1, "ours_ns": 0}"#,
                "not a time",
            ),
            (
                r#"{"workload": "a\n", "peer": "b", "peer_ns": 1, "ours_ns": 1}"#,
                "control character",
            ),
        ] {
            let error = results::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn only_the_tables_of_the_page_are_replaced() {
        let page = with_tables(&format!("a\n{START}\nold\n{END}\nb"), "new\n").unwrap();
        assert_eq!(page, format!("a\n{START}\n\nnew\n\n{END}\nb"));
        assert!(with_tables(START, "").is_err());
        let real_page = fs::read_to_string(workspace_root().join(PAGE)).unwrap();
        with_tables(&real_page, "").unwrap();
    }
}
