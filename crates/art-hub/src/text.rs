//! Numbers and times as people read them.

use art_core::{Usage, journal::Timestamp};
use serde::Serialize;

/// The word that stands for a unit variant in JSON.
pub(crate) fn json_name(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

/// `1234567` as `1,234,567`.
pub(crate) fn count(number: &u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(crate) fn duration(millis: &u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis} ms"),
        1..60 => format!("{seconds}.{} s", millis % 1000 / 100),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub(crate) fn ago(moment: &Timestamp) -> String {
    match Timestamp::now().since(*moment).as_secs() {
        0..5 => "just now".into(),
        seconds @ 5..60 => format!("{seconds} s ago"),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// RFC 3339, in UTC.
pub(crate) fn utc(moment: &Timestamp) -> String {
    on_the_calendar(moment).map(|moment| moment.to_string()).unwrap_or_default()
}

/// Such as `Mar 5, 14:00`, in UTC.
pub(crate) fn day_and_hour(moment: &Timestamp) -> String {
    on_the_calendar(moment).map(|moment| moment.strftime("%b %-d, %H:%M").to_string()).unwrap_or_default()
}

fn on_the_calendar(moment: &Timestamp) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_millisecond(moment.as_millis().try_into().ok()?).ok()
}

/// Such as `1,200 in · 45 out · $0.0041`. What is not known is left out.
pub(crate) fn tokens(usage: &Usage) -> String {
    let counts = [(usage.input_tokens, "in"), (usage.output_tokens, "out")];
    let known = counts.iter().filter_map(|(tokens, way)| Some(format!("{} {way}", count(tokens.as_ref()?))));
    known.chain(usage.cost.as_ref().map(ToString::to_string)).collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 1_234_567].each_ref().map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [999, 1250, 61_000, 7_260_000].each_ref().map(duration),
            ["999 ms", "1.2 s", "1 min 1 s", "2 h 1 min"]
        );
    }
}
