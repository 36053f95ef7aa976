//! The ratios to other projects, as horizontal bars on a logarithmic scale.

use svg::node::element::{self, Rectangle, Style, Text, Title};
use svg::{Document, Node};

use super::results::{Line, family, grouped, rounded};

const TITLE: &str = "The peer's time over ours: right of 1× we are faster";

/// Each heading, and the families of workloads under it.
const GROUPS: [(&str, &[&str]); 4] = [
    (
        "Assembling",
        &["straight", "branchy", "framed", "macro", "tiny"],
    ),
    ("Allocating registers", &["allocate", "wasm"]),
    ("Decoding", &["decode", "text"]),
    ("Simulating", &["simulate"]),
];

/// The chart has its own background, so it is legible even on a page of the other colour scheme.
const STYLE: &str = "
text { font: 12px sans-serif; fill: #1f2328 }
.heading { font-size: 13px; font-weight: bold }
.background { fill: #ffffff }
.grid { stroke: #d8dee4 }
.one { stroke: #1f2328; stroke-width: 2 }
.faster { fill: #2f81d6 }
.slower { fill: #d9731a }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .background { fill: #0d1117 }
  .grid { stroke: #30363d }
  .one { stroke: #e6edf3 }
}
";

// The layout, in pixels.
const WIDTH: i32 = 760;
const MARGIN: i32 = 16;
const PEERS_X: i32 = 150;
const BARS_X: i32 = 260;
/// Leaves room for the number after the longest bar.
const BARS_WIDTH: i32 = WIDTH - BARS_X - 60;
const TOP: i32 = 56;
const ROW: i32 = 16;

/// The range of the ratios that are shown, as exponents of two.
struct Scale {
    least: i32,
    most: i32,
}

impl Scale {
    fn of(lines: &[&Line]) -> Self {
        let exponents = || lines.iter().map(|line| line.ratio.log2());
        Self {
            least: exponents().fold(-1.0, f64::min).floor() as i32,
            most: exponents().fold(1.0, f64::max).ceil() as i32,
        }
    }

    fn x(&self, ratio: f64) -> i32 {
        let share = (ratio.log2() - f64::from(self.least)) / f64::from(self.most - self.least);
        BARS_X + (share * f64::from(BARS_WIDTH)).round() as i32
    }
}

pub fn svg(lines: &[Line]) -> String {
    let mut lines = Vec::from_iter(lines.iter().filter(|line| line.has_outside_peer()));
    lines.sort_by_key(|line| group_of(line));
    let scale = Scale::of(&lines);

    // `y` is the baseline of the last row.
    let (mut rows, mut y) = (element::Group::new(), TOP - ROW / 2);
    for group in grouped(lines, |line| group_of(line)) {
        y += ROW * 3 / 2;
        let heading = GROUPS.get(group_of(group[0])).map_or("Other", |it| it.0);
        rows.append(text(heading, MARGIN, y).set("class", "heading"));
        for workload in grouped(group, |line| &line.workload) {
            y += ROW / 4;
            rows.append(text(&workload[0].workload, MARGIN, y + ROW));
            for line in workload {
                y += ROW;
                rows.append(row(line, &scale, y));
            }
        }
    }

    let (bottom, height) = (y + ROW / 2, y + 2 * ROW + MARGIN / 2);
    let vertical = |class: &str, x: i32| {
        let line = element::Line::new().set("class", class);
        (line.set("x1", x).set("x2", x).set("y1", TOP)).set("y2", bottom)
    };
    let background = Rectangle::new().set("class", "background");
    let mut chart = Document::new()
        .set("viewBox", (0, 0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .add(Title::new(TITLE))
        .add(Style::new(STYLE))
        .add(background.set("width", WIDTH).set("height", height))
        .add(text(TITLE, MARGIN, MARGIN * 3 / 2).set("class", "heading"));
    for ratio in (scale.least..=scale.most).map(|exponent| 2_f64.powi(exponent)) {
        let x = scale.x(ratio);
        chart.append(vertical("grid", x));
        for y in [TOP - ROW / 3, bottom + ROW] {
            chart.append(text(&format!("{ratio}×"), x, y).set("text-anchor", "middle"));
        }
    }
    format!("{}\n", chart.add(rows).add(vertical("one", scale.x(1.0))))
}

/// An index of [`GROUPS`], or one past them.
fn group_of(line: &Line) -> usize {
    let index =
        (GROUPS.iter()).position(|(_, families)| families.contains(&family(&line.workload)));
    index.unwrap_or(GROUPS.len())
}

/// A peer's name, its bar and its ratio.
fn row(line: &Line, scale: &Scale, y: i32) -> element::Group {
    let (one, end) = (scale.x(1.0), scale.x(line.ratio));
    let bar = Rectangle::new()
        .set("class", if line.ratio < 1.0 { "slower" } else { "faster" })
        .set("x", one.min(end))
        .set("y", y - 10)
        .set("width", (end - one).abs())
        .set("height", 12);
    element::Group::new()
        .add(text(line.peer_name(), PEERS_X, y))
        .add(bar)
        .add(text(&rounded(line.ratio), one.max(end) + 5, y))
}

fn text(content: &str, x: i32, y: i32) -> Text {
    Text::new(content).set("x", x).set("y", y)
}
