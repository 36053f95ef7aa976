//! The links of every Markdown file in the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    links: Vec<String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading += &text,
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                _ => {}
            }
        }
        page
    }

    /// As GitHub does: it drops punctuation, and numbers a heading that comes again.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let (mut anchor, mut number) = (name.clone(), 0);
        while !self.anchors.insert(anchor) {
            number += 1;
            anchor = format!("{name}-{number}");
        }
    }
}

type Pages = BTreeMap<PathBuf, Page>;

fn read_pages(folder: &Path, pages: &mut Pages) {
    // Cargo marks its build folder so, whatever that is called.
    if folder.join("CACHEDIR.TAG").exists() {
        return;
    }
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
            read_pages(&path, pages);
        } else if name.ends_with(".md") {
            let page = Page::parse(&fs::read_to_string(&path).unwrap());
            pages.insert(path, page);
        }
    }
}

fn pages() -> Pages {
    let mut pages = Pages::new();
    read_pages(&in_root(""), &mut pages);
    pages
}

fn in_root(path: &str) -> PathBuf {
    Path::new(ROOT).join(path).canonicalize().unwrap()
}

fn resolves(pages: &Pages, from: &Path, link: &str) -> bool {
    // Besides the web's links, a crate's README may have rustdoc's, such as `Code::bytes`.
    if link.contains("://") || link.contains("::") {
        return true;
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => from.to_owned(),
        _ => from.parent().unwrap().join(file),
    };
    target.canonicalize().is_ok_and(|target| {
        let page = (pages.get(&target)).or_else(|| pages.get(&target.join("README.md")));
        anchor.is_empty() || page.is_some_and(|page| page.anchors.contains(anchor))
    })
}

#[test]
fn every_link_resolves() {
    let pages = pages();
    let mut broken = String::new();
    for (path, page) in &pages {
        for link in (page.links.iter()).filter(|link| !resolves(&pages, path, link)) {
            broken += &format!("{}: {link}\n", path.display());
        }
    }
    assert!(broken.is_empty(), "these links are broken:\n{broken}");
}

#[test]
fn a_missing_file_or_anchor_is_noticed() {
    let (pages, readme) = (pages(), in_root("README.md"));
    for link in ["#limits", "docs", "docs/tutorial.md#2-expressions"] {
        assert!(resolves(&pages, &readme, link), "{link}");
    }
    for link in ["#limit", "doc", "docs/tutorial.md#expressions"] {
        assert!(!resolves(&pages, &readme, link), "{link}");
    }
}

#[test]
fn the_index_lists_every_page() {
    let (pages, docs) = (pages(), in_root("docs"));
    let index = &pages[&docs.join("README.md")];
    for path in pages.keys().filter(|path| path.parent() == Some(&docs)) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let is_listed = name == "README.md" || index.links.iter().any(|link| link == name);
        assert!(is_listed, "docs/README.md does not list {name}");
    }
}
