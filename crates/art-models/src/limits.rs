//! Looks a model up in `data/limits.tsv`.

use std::sync::LazyLock;

static ROWS: LazyLock<Vec<&str>> = LazyLock::new(|| include_str!("../data/limits.tsv").lines().collect());

#[derive(Debug, PartialEq)]
pub(crate) struct Limits {
    pub(crate) input: u64,
    pub(crate) output: Option<u32>,
}

/// The limits of `name`, or else of the model that it is a snapshot or a variant of.
pub(crate) fn find(host: &str, name: &str) -> Option<Limits> {
    let untagged = name.split([':', '@']).next().unwrap_or(name);
    [name, untagged, undated(untagged)].into_iter().find_map(|name| row(host, name))
}

fn row(host: &str, name: &str) -> Option<Limits> {
    let key = format!("{host}\t{name}\t");
    let row = ROWS.get(ROWS.partition_point(|row| *row < key.as_str()))?;
    let (input, output) = row.strip_prefix(&key)?.split_once('\t')?;
    Some(Limits { input: input.parse().ok()?, output: output.parse().ok() })
}

/// The name without `-latest`, `-20250514` or `-2025-05-14`.
fn undated(name: &str) -> &str {
    let is_date = |text: &str| text.replace('-', "").len() == 6 && text.bytes().all(|it| b"-0123456789".contains(&it));
    let mut splits = name.match_indices("-20").map(|(at, _)| (&name[..at], &name[at + 3..]));
    match splits.find(|(_, rest)| is_date(rest)) {
        Some((stem, _)) => stem,
        None => name.strip_suffix("-latest").unwrap_or(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_can_be_found() {
        assert!(ROWS.len() > 1000);
        for line in ROWS.iter() {
            let [host, name, input, output] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let limits = Limits { input: input.parse().unwrap(), output: output.parse().ok() };
            assert_eq!(limits.output.is_none(), output.is_empty(), "{line}");
            assert_eq!(find(host, name), Some(limits), "{line}");
        }
    }

    #[test]
    fn only_a_date_is_taken_off_a_name() {
        for dated in ["m-20b-20990101", "m-20b-2099-01-01", "m-20b-latest"] {
            assert_eq!(undated(dated), "m-20b");
        }
        assert_eq!(undated("m-2024"), "m-2024");
    }
}
