//! Giving a new text the line ends of the one that it replaces.

use similar::DiffTag;

use super::{diff, text::with_plain_line_ends};

/// Lines get the line end that `old` has most of. Where it has several kinds, a line that stays keeps its own.
pub(super) fn as_in(old: &str, new: &str) -> String {
    let new = with_last_line_as_in(old, new);
    let old_ends = ends_of(old);
    let count = |kind: &&str| old_ends.iter().filter(|end| *end == kind).count();
    let Some(usual) = ["\r", "\r\n", "\n"].into_iter().filter(|kind| count(kind) > 0).max_by_key(count) else {
        return new;
    };
    let new = with_plain_line_ends(&new);
    let mut ends = vec![usual; new.matches('\n').count()];
    if count(&usual) < old_ends.len()
        && let Some(diff) = diff::by_lines(&with_plain_line_ends(old), &new)
    {
        for kept in diff.ops().iter().filter(|op| op.tag() == DiffTag::Equal) {
            for (was, is) in kept.old_range().zip(kept.new_range()).filter(|(was, _)| *was < old_ends.len()) {
                ends[is] = old_ends[was];
            }
        }
    }
    let mut text = String::with_capacity(new.len() + ends.len());
    for (line, end) in new.split('\n').zip(ends.into_iter().chain([""])) {
        // An LF right after a CR would join it, and an empty line would be lost.
        let joins = line.is_empty() && end == "\n" && text.ends_with('\r');
        text.extend([line, if joins { "\r" } else { end }]);
    }
    text
}

/// `read_file` does not show whether the last line has an end, so a last line that stays is left as it is.
pub(super) fn with_last_line_as_in(old: &str, new: &str) -> String {
    let (old_body, new_body) = (without_last_end(old), without_last_end(new));
    let [old_line, new_line] = [old_body, new_body].map(|body| body.rsplit(['\r', '\n']).next().unwrap_or_default());
    if old_line.is_empty() || old_line != new_line {
        return new.into();
    }
    format!("{new_body}{}", if old_body.len() < old.len() { "\n" } else { "" })
}

fn without_last_end(text: &str) -> &str {
    let text = text.strip_suffix('\n').unwrap_or(text);
    text.strip_suffix('\r').unwrap_or(text)
}

fn ends_of(text: &str) -> Vec<&'static str> {
    let mut ends = Vec::new();
    for (at, found) in text.match_indices(['\r', '\n']) {
        match found {
            "\r" if text[at..].starts_with("\r\n") => ends.push("\r\n"),
            "\r" => ends.push("\r"),
            _ if text[..at].ends_with('\r') => {}
            _ => ends.push("\n"),
        }
    }
    ends
}
