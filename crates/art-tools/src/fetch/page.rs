//! A web page as text to read.

use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

use html2text::{Element, Handle, RcDom};

/// Wide enough that a paragraph is one line.
const COLUMNS: usize = 10_000;
/// Parsing and rendering both slow down with the square of the depth.
const MAX_DEPTH: usize = 512;
/// The depths of all nodes, added up. Rendering copies a line once for each list or quotation around it.
const MAX_TOTAL_DEPTH: usize = 4_000_000;
const MAX_PARSING: Duration = Duration::from_secs(10);

/// The title and the text, with headings, lists and numbered links. `None` if the page is too tangled.
pub(super) fn readable(html: &str) -> Option<String> {
    let config = html2text::config::plain().raw_mode(true).no_link_wrapping().allow_width_overflow();
    let page = config.parse_html(Timed { rest: html.as_bytes(), deadline: Instant::now() + MAX_PARSING }).ok()?;
    let mut title = None;
    let mut level = vec![page.document.clone()];
    let mut total_depth = 0;
    for depth in 0..MAX_DEPTH {
        total_depth += depth * level.len();
        level.iter().for_each(drop_large_counts);
        title = title.or_else(|| level.iter().find(|node| is_title(node)).cloned());
        level = level.iter().flat_map(|node| node.children.borrow().clone()).collect();
    }
    if !level.is_empty() || total_depth > MAX_TOTAL_DEPTH {
        return None;
    }
    let render = |document: &Handle| {
        let tree = config.dom_to_render_tree(&RcDom { document: document.clone(), ..RcDom::default() }).ok()?;
        config.render_to_string(tree, COLUMNS).ok()
    };
    let heading = title.as_ref().and_then(render).unwrap_or_default();
    Some(format!("{heading}\n{}", render(&page.document)?).trim().to_owned())
}

/// The renderer would make room for a billion columns, or overflow while numbering a list.
fn drop_large_counts(node: &Handle) {
    let Element { attrs, .. } = &node.data else { return };
    attrs.borrow_mut().retain(|attribute| match &*attribute.name.local {
        "colspan" | "rowspan" => false,
        "start" => attribute.value.parse::<i32>().is_ok(),
        _ => true,
    });
}

fn is_title(node: &Handle) -> bool {
    matches!(&node.data, Element { name, .. } if &*name.local == "title" && name.ns == html5ever::ns!(html))
}

/// Stops the parser, which runs on a thread that cannot be cancelled.
struct Timed<'a> {
    rest: &'a [u8],
    deadline: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.deadline { Err(io::ErrorKind::TimedOut.into()) } else { self.rest.read(buffer) }
    }
}
