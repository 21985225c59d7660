//! Comparing texts by lines, with the same result on a machine of any speed.

use similar::TextDiff;

/// The cost of a diff grows with the square of this.
const MAX_CHANGED_LINES: usize = 5_000;

/// A unified diff, unless too many lines differ.
pub(super) fn unified(path: &str, old: &str, new: &str) -> Option<String> {
    if old == new {
        return Some(format!("The text of {path} stays as it is."));
    }
    Some(by_lines(old, new)?.unified_diff().header(path, path).to_string())
}

/// `None` if too many lines differ.
pub(super) fn by_lines<'a>(old: &'a str, new: &'a str) -> Option<TextDiff<'a, 'a, 'a, str>> {
    let lines = |text: &'a str| text.split_inclusive('\n').collect::<Vec<_>>();
    (old.is_empty() || are_close(&lines(old), &lines(new))).then(|| TextDiff::from_lines(old, new))
}

/// Counts changed lines by Myers' method, up to the limit. The library can only be limited in time.
fn are_close(old: &[&str], new: &[&str]) -> bool {
    if old.len() + new.len() <= MAX_CHANGED_LINES {
        return true;
    }
    // `reach[added]` is how far into `old` the changes so far get, if `added` of them add a line.
    let mut reach: Vec<usize> = Vec::new();
    for changes in 0..=MAX_CHANGED_LINES {
        let earlier = std::mem::take(&mut reach);
        for added in 0..=changes {
            let by_removing = earlier.get(added).map_or(0, |at| at + 1);
            let by_adding = added.checked_sub(1).map_or(0, |fewer| earlier[fewer]);
            let mut in_old = by_removing.max(by_adding);
            let mut in_new = in_old + added - (changes - added);
            while in_old < old.len() && new.get(in_new) == Some(&old[in_old]) {
                in_old += 1;
                in_new += 1;
            }
            if in_old >= old.len() && in_new >= new.len() {
                return true;
            }
            reach.push(in_old);
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_on_changed_lines_and_not_on_length() {
        let text = |changed: usize| -> String {
            (0..9_000)
                .map(|line| format!("{line}{}\n", if line % 3 == 0 && line / 3 < changed { "!" } else { "" }))
                .collect()
        };
        let (old, near, far) = (text(0), text(MAX_CHANGED_LINES / 2), text(MAX_CHANGED_LINES / 2 + 1));
        let lines: [Vec<_>; 3] = [&old, &near, &far].map(|text| text.lines().collect());
        assert!(are_close(&lines[0], &lines[1]) && !are_close(&lines[0], &lines[2]));
    }
}
