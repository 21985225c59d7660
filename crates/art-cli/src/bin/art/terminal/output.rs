//! How much of a tool's output is shown.

use console::truncate_str;

pub(super) const LAST_LINES: usize = 5;
const WIDTH: usize = 100;

/// The first line, which often holds the verdict, and the last ones.
pub(super) fn excerpt(output: &str) -> Vec<String> {
    let lines: Vec<_> = output.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let left_out = lines.len().saturating_sub(1 + LAST_LINES);
    if left_out <= 1 {
        return lines.into_iter().map(output_row).collect();
    }
    let last = lines[1 + left_out..].iter().copied().map(output_row);
    [output_row(lines[0]), format!("… {left_out} more lines")].into_iter().chain(last).collect()
}

/// A line without the colours that a program gave it, cut to a readable width.
pub(super) fn output_row(line: &str) -> String {
    let start = console::strip_ansi_codes(&line[..line.floor_char_boundary(WIDTH * 16)]);
    truncate_str(start.trim_end(), WIDTH, "…").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_shows_its_first_line_and_its_last() {
        assert_eq!(excerpt("a\n\n  \u{1b}[31mb\u{1b}[0m\r\n"), ["a", "  b"]);
        let numbers: String = (1..=20).map(|number| format!("{number}\n")).collect();
        assert_eq!(excerpt(&numbers), ["1", "… 14 more lines", "16", "17", "18", "19", "20"]);
    }
}
