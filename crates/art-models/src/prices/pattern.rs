//! The patterns by which `data/prices.tsv` names models.

/// Spaces separate alternatives, `&` joins conditions, and `!` negates one.
pub(super) fn matches(patterns: &str, name: &str) -> bool {
    let holds = |condition: &str| match condition.strip_prefix('!') {
        Some(excluded) => !matches_glob(excluded, name),
        None => matches_glob(condition, name),
    };
    patterns.split(' ').any(|alternative| alternative.split('&').all(holds))
}

/// `#` is a digit. `*` is any text, and stands only at either end.
fn matches_glob(glob: &str, name: &str) -> bool {
    let (fixed, name) = (glob.trim_matches('*').as_bytes(), name.as_bytes());
    let Some(spare) = name.len().checked_sub(fixed.len()) else { return false };
    let is_alike =
        |(&wanted, found): (&u8, &u8)| if wanted == b'#' { found.is_ascii_digit() } else { wanted == *found };
    let is_at = |start: usize| fixed.iter().zip(&name[start..]).all(is_alike);
    match (glob.starts_with('*'), glob.ends_with('*')) {
        (false, false) => spare == 0 && is_at(0),
        (false, true) => is_at(0),
        (true, false) => is_at(spare),
        (true, true) => (0..=spare).any(is_at),
    }
}
