//! What to tell a model that named a file that does not exist.

use std::{collections::VecDeque, path::Path};

use super::{Place, place::Entry};

const SEARCHED_ENTRIES: usize = 5_000;
const SPELLED_ALIKE: f64 = 0.7;
const NAMESAKES_SHOWN: usize = 3;
const NEIGHBOURS_SHOWN: usize = 30;

/// A further sentence, or nothing.
pub(super) fn hint(missing: &Place) -> String {
    namesakes(missing).or_else(|| neighbours(missing)).unwrap_or_default()
}

/// The paths under the root whose last part is most like the missing one's.
fn namesakes(missing: &Place) -> Option<String> {
    let wanted = missing.path.file_name()?.to_string_lossy().to_lowercase();
    let mut found: Vec<_> = shallowest(missing.root())
        .into_iter()
        .map(|(place, entry)| (likeness(&wanted, &entry.name.to_string_lossy().to_lowercase()), place))
        .filter(|(likeness, place)| *likeness >= SPELLED_ALIKE && place.path != missing.path)
        .collect();
    found.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let paths: Vec<_> = found.iter().take(NAMESAKES_SHOWN).map(|(_, place)| format!("`{}`", place.shown)).collect();
    (!paths.is_empty()).then(|| format!(" The nearest that do: {}.", paths.join(", ")))
}

/// A guess is often right but for its extension, and a shared extension alone means little.
fn likeness(wanted: &str, name: &str) -> f64 {
    let stem = |name| Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    let of_stems = strsim::normalized_damerau_levenshtein(&stem(wanted), &stem(name));
    if wanted == name { 1.0 } else { 0.99 * of_stems }
}

/// Level by level, so that one deep folder cannot use up the search.
fn shallowest(root: Place) -> Vec<(Place, Entry)> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from([root]);
    while let Some(folder) = waiting.pop_front().filter(|_| found.len() < SEARCHED_ENTRIES) {
        let entries = folder.read_entries().unwrap_or_default().into_iter().filter(is_visible);
        for entry in entries.take(SEARCHED_ENTRIES - found.len()) {
            let place = folder.child(&entry.name);
            if entry.kind.is_dir() {
                waiting.push_back(place.clone());
            }
            found.push((place, entry));
        }
    }
    found
}

/// What the nearest folder that does exist holds.
fn neighbours(missing: &Place) -> Option<String> {
    let (folder, entries) = missing.ancestors().find_map(|folder| folder.read_entries().ok().map(|it| (folder, it)))?;
    let mut names = entries.into_iter().filter(is_visible).map(|entry| entry.label());
    let shown = names.by_ref().take(NEIGHBOURS_SHOWN).collect::<Vec<_>>().join(", ");
    let more = if names.next().is_some() { ", and more" } else { "" };
    (!shown.is_empty()).then(|| format!(" The folder `{}` holds: {shown}{more}", folder.shown))
}

fn is_visible(entry: &Entry) -> bool {
    !entry.name.as_encoded_bytes().starts_with(b".")
}
