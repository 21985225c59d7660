//! Finding `ACTION:`, `RESULT:` and `REASONING:` in a reply, however a model has dressed them.

const NAMES: [&str; 3] = ["ACTION", "RESULT", "REASONING"];
const ACTION: usize = 0;
const EMPHASIS: [char; 3] = ['*', '_', '`'];

/// A line that begins with a label.
#[derive(Clone, Copy)]
struct Labelled<'a> {
    label: usize,
    upper_case: bool,
    value: &'a str,
}

/// The action, result and reasoning. A value runs up to the next label, and the last of a kind wins.
pub(super) fn read(reply: &str) -> [Option<String>; 3] {
    let lines = drop_lookalikes(scan(reply));
    let mut values = [None, None, None];
    let mut open = None;
    for (line, labelled) in lines {
        if let Some(Labelled { label, value, .. }) = labelled {
            open = Some(label);
            values[label] = Some(value.to_owned());
        } else if let Some(value) = open.and_then(|label: usize| values[label].as_mut()) {
            value.extend(["\n", line]);
        }
    }
    values.map(|value| value.map(|value| value.trim().to_owned()))
}

/// Each line with its label. A code block inside a value has no labels; a fence around the labels is left out.
fn scan(reply: &str) -> Vec<(&str, Option<Labelled<'_>>)> {
    let mut lines = Vec::new();
    let mut begun = false;
    let mut wrapped = false;
    let mut in_code = false;
    let mut fences_left = reply.lines().filter(|line| is_fence(line)).count();
    for line in reply.lines() {
        let labelled = if in_code { None } else { label_of(line) };
        begun |= labelled.is_some();
        if let Some(labelled) = labelled {
            in_code = is_fence(labelled.value) && fences_left > usize::from(wrapped);
        } else if is_fence(line) {
            fences_left -= 1;
            if !begun || (wrapped && !in_code && fences_left == 0) {
                wrapped = !wrapped;
                continue;
            }
            // A fence that is never closed opens nothing.
            in_code = !in_code && fences_left > 0;
        }
        lines.push((line, labelled));
    }
    lines
}

fn is_fence(line: &str) -> bool {
    line.trim().strip_prefix("```").is_some_and(|rest| !rest.contains("```"))
}

/// An answer may well have a line such as `Result: 5`. So a label that is not in upper case counts only once, only if
/// the reply has it nowhere in upper case, and only in a reply that has the labelled form.
fn drop_lookalikes<'a>(mut lines: Vec<(&'a str, Option<Labelled<'a>>)>) -> Vec<(&'a str, Option<Labelled<'a>>)> {
    let found: Vec<_> = lines.iter().filter_map(|(_, labelled)| *labelled).collect();
    let opens_with_label = lines.first().is_some_and(|(_, labelled)| labelled.is_some());
    let has_form = found.iter().any(|line| line.label == ACTION) && (found.len() > 1 || opens_with_label);
    let mut taken = [0, 1, 2].map(|label| !has_form || found.iter().any(|line| line.label == label && line.upper_case));
    for (_, labelled) in &mut lines {
        labelled.take_if(|line| !line.upper_case && std::mem::replace(&mut taken[line.label], true));
    }
    lines
}

fn label_of(line: &str) -> Option<Labelled<'_>> {
    let bare = line.trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || "#>-.)*_`".contains(c));
    let (name, value) = bare.split_once(':')?;
    let plain_name = name.trim_end_matches(EMPHASIS).trim_end();
    let label = NAMES.iter().position(|known| known.eq_ignore_ascii_case(plain_name))?;
    // Emphasis that opened before the label closes before its colon, after it, or at the end of the line.
    let lead = &line[..line.len() - bare.len()];
    let marks = if name.ends_with(EMPHASIS) { "" } else { &lead[lead.trim_end_matches(EMPHASIS).len()..] };
    let value = value.strip_prefix(marks).or_else(|| value.trim_end().strip_suffix(marks)).unwrap_or(value);
    Some(Labelled { label, upper_case: plain_name == NAMES[label], value: value.trim_start() })
}
